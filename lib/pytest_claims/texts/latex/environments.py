r"""Acting on \begin and \end, and on the macros that say which environments are read.

The *stream* holds the tokens that are still to be read. Each public method here is called just
after its macro has been taken from the stream, and takes the macro's arguments itself.

A *group* is a pair of braces or an environment. A change of style, such as \bf, lasts to its end.
A *picture* is an environment such as tikzpicture, which holds drawing commands and shows no text.

A text about LaTeX may show a whole document as an example, from \documentclass to \end{document}.
That must not be taken for the text's own preamble, or for its end.
"""

from pytest_claims.texts.latex import known
from pytest_claims.texts.latex.definitions import Definitions
from pytest_claims.texts.latex.includes import FileIncluder
from pytest_claims.texts.latex.stream import TokenStream
from pytest_claims.texts.latex.tokens import LatexToken
from pytest_claims.texts.latex.writer import LatexWriter


class Environments:
    """Reads the starts and the ends of the environments of one text."""

    def __init__(
        self,
        stream: TokenStream,
        definitions: Definitions,
        includer: FileIncluder,
        writer: LatexWriter,
    ) -> None:
        self._stream = stream
        self._definitions = definitions
        self._includer = includer
        self._writer = writer
        self._excluded_names: set[str] = set()
        self._open_example_documents = 0

    def read_begin(self, macro: LatexToken) -> None:
        r"""Enter the environment that a \begin names, or skip all of it if it is excluded."""
        name = self._definitions.take_expanded_name()
        if name in self._excluded_names:
            self._skip_to_end_of(name)
            return
        self._skip_settings_of(name)
        if name == "document":
            self._begin_document()
        self._writer.groups.open(macro.place)  # every environment is a group
        if name in known.PICTURES:  # the writer drops all text while a picture is open
            self._writer.open_pictures += 1
        self._writer.open_block(_without_star(name))

    def read_end(self, macro: LatexToken) -> None:
        r"""Leave the environment that an \end names."""
        name = self._definitions.take_expanded_name()
        self._writer.groups.close()
        if name in known.PICTURES and self._writer.open_pictures > 0:  # 0 after a stray \end
            self._writer.open_pictures -= 1
        self._writer.close_block(_without_star(name))
        if name == "document":
            self._end_document(macro)

    def read_excludecomment(self, _macro: LatexToken) -> None:
        r"""Note the environment that an \excludecomment names, which is skipped from here on."""
        self._excluded_names.add(self._definitions.take_expanded_name())

    def read_documentclass(self, _macro: LatexToken) -> None:
        r"""Start the preamble at a \documentclass, unless the text only shows it as an example."""
        # The number of open groups tells which it is:
        #   0: the start of the main file.
        #   1: the start of a \subfile, within the main file's `document` environment.
        #   2 or more: an example, within `document` and within the environment that shows it.
        is_example = self._writer.groups.depth >= 2
        if not is_example:
            self._writer.in_preamble = True

    def _skip_settings_of(self, name: str) -> None:
        """Drop the arguments of an environment that are no text, such as a table's columns."""
        signatures = known.ENVIRONMENT_SIGNATURES
        signature = signatures.get(name) or signatures.get(_without_star(name), "")
        self._stream.take_arguments(signature)

    def _skip_to_end_of(self, name: str) -> None:
        r"""Drop all tokens and markers up to the \end of this environment."""
        while token := self._stream.take():
            self._stream.forget_markers([token])
            if token.is_macro("end") and self._definitions.take_expanded_name() == name:
                return

    def _begin_document(self) -> None:
        r"""End the preamble. A \begin{document} outside the preamble starts an example."""
        if self._writer.in_preamble:
            self._writer.end_preamble()
        else:
            self._open_example_documents += 1

    def _end_document(self, macro: LatexToken) -> None:
        """Skip the rest of the file, as LaTeX does, unless this only ends an example."""
        if self._open_example_documents:
            self._open_example_documents -= 1
        else:
            self._includer.end_file(macro)


def _without_star(name: str) -> str:
    """Return "table" for "table*". The star changes an environment's layout, and not its text."""
    return name.rstrip("*")
