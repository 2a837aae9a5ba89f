r"""Following \input and the macros like it into the other files of a LaTeX text.

The *stream* holds the tokens that are still to be read. A file is included by putting its tokens at
the front of the stream. The file is *open* until the reading has passed the last of them.
"""

from pathlib import Path

from pytest_claims.texts.document import Document
from pytest_claims.texts.inclusion import IncludeCommand
from pytest_claims.texts.latex.definitions import Definitions
from pytest_claims.texts.latex.known import DISTRIBUTED_INPUTS
from pytest_claims.texts.latex.markers import with_markers
from pytest_claims.texts.latex.stream import TokenStream
from pytest_claims.texts.latex.tokens import LatexToken, tokenize

INPUT_MACROS = ("input", "include", "subfile", "import", "subimport", "InputIfFileExists")


class FileIncluder:
    """Puts the tokens of a document's files into the stream, as the text asks for them."""

    def __init__(self, document: Document, stream: TokenStream, definitions: Definitions) -> None:
        self._document = document
        self._stream = stream
        self._definitions = definitions

    def push_text(self, text: str, path: Path) -> list[LatexToken]:
        r"""Cut a file's text into tokens, and put them at the front of the stream, to be read next.

        The stream also collects the file's markers. The tokens are returned so that the caller can
        look ahead in them, as for \begin{document}.
        """
        tokens = with_markers(tokenize(text, path), text)
        self._stream.push_file(tokens, path)
        return tokens

    def read_input(self, macro: LatexToken) -> None:
        r"""Act on a macro such as \input{intro}: take the name, and have that file read next.

        Raise a ClaimError if a file that is needed is missing, includes itself or nests too deeply.
        """
        # A file closes when the stream looks past its last token, which may be part of the name.
        # So list the open files first, or a file that ends by including itself would be missed.
        open_files = list(self._stream.open_files)
        name = self._take_file_name(macro)
        command = IncludeCommand(f"\\{macro.value}{{{name}}}", macro.place)
        path = self._file_to_read(macro, name, command)
        if path is None:
            return
        command.refuse_if_circular_or_too_deep(path, open_files)
        # Should this file also be named as a source text, it then is not searched a second time.
        self._document.included_whole.add(path.resolve())
        self.push_text(self._document.read_file(path), path)

    def _file_to_read(self, macro: LatexToken, name: str, command: IncludeCommand) -> Path | None:
        """Return the path of the named file, or None if the reading is to go on without the file.

        Raise a ClaimError if the file is needed but missing.
        """
        found_path = self._find_file(name, including_file=macro.place.path)
        path_if_missing = self._document.path.parent / name
        if self._document.is_output_of_run(found_path or path_if_missing):
            return None  # a table that this run will write, say, is still missing or out of date
        if found_path is None and not _may_be_missing(macro, name):
            # Going on without the file would hide its markers from `fill`.
            raise command.missing_file_error()
        return found_path

    def end_file(self, token: LatexToken) -> None:
        r"""Skip the rest of the file in which an \endinput or an \end{document} stands."""
        self._stream.skip_rest_of_file(token.place.path)

    def _take_file_name(self, macro: LatexToken) -> str:
        r"""Take the name in \input{name}, in \input name, or in \import{folder}{name}."""
        following = self._stream.peek()
        if following and _is_visible_text(following):  # \input name
            self._stream.take()
            return self._split_off_first_word(following)
        if macro.value in ("import", "subimport"):  # \import{folder}{name}
            folder = self._definitions.take_expanded_name()
            name = self._definitions.take_expanded_name()
            return str(Path(folder, name))
        return self._definitions.take_expanded_name()  # \input{name}

    def _split_off_first_word(self, text_token: LatexToken) -> str:
        """Return the first word of a text token, and put the other words back into the stream."""
        word, *rest = text_token.value.split(maxsplit=1)
        if rest:
            self._stream.push([text_token._replace(value=rest[0])])
        return word

    def _find_file(self, name: str, including_file: Path) -> Path | None:
        """Find a file beside the main file, beside the including one, or in the current folder.

        As in LaTeX, the suffix ".tex" may be left out of the name.
        """
        for folder in (self._document.path.parent, including_file.parent, Path()):
            for path in (folder / f"{name}.tex", folder / name):
                if self._document.disk.is_file(path):
                    return path
        return None


def _is_visible_text(token: LatexToken) -> bool:
    """Return whether the token is plain text, and is more than white space."""
    return token.kind == "text" and bool(token.value.strip())


def _may_be_missing(macro: LatexToken, name: str) -> bool:
    r"""Return whether the named file comes with TeX, or the macro is \InputIfFileExists."""
    comes_with_tex = name.removesuffix(".tex") in DISTRIBUTED_INPUTS
    return comes_with_tex or macro.value == "InputIfFileExists"
