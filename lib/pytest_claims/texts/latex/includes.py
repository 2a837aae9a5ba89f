r"""Following \input and the macros like it into the other files of a LaTeX text.

The *stream* holds the tokens that are still to be read. A file is included by putting its tokens at
the front of the stream. The file is *open* until the reading has passed the last of them.
"""

from pathlib import Path

from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import MAX_NESTING, Document, nesting_error
from pytest_claims.texts.files import read_text
from pytest_claims.texts.latex.definitions import Definitions
from pytest_claims.texts.latex.known import DISTRIBUTED_INPUTS
from pytest_claims.texts.latex.markers import attach_markers
from pytest_claims.texts.latex.stream import TokenStream
from pytest_claims.texts.latex.tokens import LatexToken, tokenize

INPUT_MACROS = ("input", "include", "subfile", "import", "subimport", "InputIfFileExists")


class FileIncluder:
    """Puts the tokens of a document's files into the stream, as the text asks for them."""

    def __init__(self, document: Document, stream: TokenStream, definitions: Definitions) -> None:
        self._document = document
        self._stream = stream
        self._definitions = definitions
        self._size_so_far = 0  # of all the included text, which has a limit

    def push_text(self, text: str, path: Path) -> list[LatexToken]:
        """Cut a file's text into tokens, put them at the front of the stream, and return them.

        The markers among the tokens are noted, and the text counts towards the limit on size.
        """
        self._size_so_far += len(text)
        tokens = tokenize(text, path)
        attach_markers(tokens, text)
        self._stream.push_file(tokens, path)
        return tokens

    def read_input(self, macro: LatexToken) -> None:
        """Include the file that is named after one of `INPUT_MACROS`.

        Raise a ClaimError if the file is missing, includes itself or is nested too deeply. Going on
        without it would hide its markers from `fill`. A missing file is passed over only if it
        comes with TeX, or if the macro is `InputIfFileExists`.
        """
        # Ask this before taking the name. If the name is the last thing in the current file, taking
        # it may close that file, and a file that includes itself would go unnoticed.
        open_files = self._stream.open_files()
        name = self._take_file_name(macro)
        call = f"\\{macro.value}{{{name}}}"
        path = self._find_file(name, including_file=macro.place.path)
        if path is None:
            comes_with_tex = name.removesuffix(".tex") in DISTRIBUTED_INPUTS
            if comes_with_tex or macro.value == "InputIfFileExists":
                return
            raise ClaimError(
                f"{macro.place}: There is no file for {call}. Correct the name, or create the file."
            )
        if path.resolve() in open_files:
            raise ClaimError(
                f"{macro.place}: {call} is circular, since that file is already being read. "
                "Change the text so that no file includes itself."
            )
        if len(open_files) >= MAX_NESTING:
            raise nesting_error(macro.place)
        text = read_text(path, self._size_so_far)
        self._document.files[path.resolve()] = text
        self.push_text(text, path)

    def end_file(self, token: LatexToken) -> None:
        """Skip the rest of the file in which this token stands, unless it has already ended."""
        path = token.place.path
        if path.resolve() in self._stream.open_files():
            self._stream.skip_rest_of_file(path)

    def _take_file_name(self, macro: LatexToken) -> str:
        r"""Take the name in \input{name}, in \input name, or in \import{folder}{name}."""
        following = self._stream.peek()
        if following and following.kind == "text" and following.value.strip():
            # Without braces, the name ends at the first space. The token may hold more text after
            # that, which goes back into the stream.
            self._stream.take()
            name, *text_after_name = following.value.split(maxsplit=1)
            if text_after_name:
                self._stream.push([following._replace(value=text_after_name[0])])
            return name
        if macro.value in ("import", "subimport"):
            folder = self._definitions.take_expanded_name()
            name = self._definitions.take_expanded_name()
            return str(Path(folder, name))
        return self._definitions.take_expanded_name()

    def _find_file(self, name: str, including_file: Path) -> Path | None:
        """Find a file beside the main file, beside the including one, or in the current folder.

        As in LaTeX, the suffix ".tex" may be left out of the name.
        """
        for folder in (self._document.path.parent, including_file.parent, Path()):
            for path in (folder / f"{name}.tex", folder / name):
                if path.is_file():
                    return path
        return None
