"""Reading a Jupyter notebook into a `Document`.

Markdown cells are read as text that claims can cite. Code cells are shown, but can't be cited.
Outputs, attachments and raw cells are left out, and so is any cell that a book would hide.

The classes here have the few fields of nbformat's schema, version 4, that this needs.
"""

import json
from pathlib import Path

import msgspec

from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import Document, FileLine
from pytest_claims.texts.files import MAX_BYTES, too_much_text_error
from pytest_claims.texts.markdown.excerpts import Excerpt
from pytest_claims.texts.markdown.hiding import has_hiding_tag
from pytest_claims.texts.markdown.reader import MarkdownReader

_SCHEMA_VERSION = 4


class _CellMetadata(msgspec.Struct):
    tags: list[str] = []


class _Cell(msgspec.Struct):
    cell_type: str  # "markdown", "code" or "raw"
    source: str | list[str]  # the text, whole or line by line
    metadata: _CellMetadata = msgspec.field(default_factory=_CellMetadata)

    @property
    def text(self) -> str:
        r"""The cell's text as one string, with a "?" for each lone surrogate.

        JSON can hold a code such as \ud83d, which is only half of an emoji. UTF-8 can't encode it.
        """
        return "".join(self.source).encode(errors="replace").decode()


class _Notebook(msgspec.Struct):
    nbformat: int
    cells: list[_Cell] | None = None  # versions before 4 keep their cells elsewhere


def read_notebook(notebook_json: str, document: Document) -> None:
    """Add a notebook's cells to the document. Raise a ClaimError if it is no valid notebook."""
    cells = _cells_of(notebook_json, document.path)
    if sum(len(cell.text) for cell in cells) > MAX_BYTES:
        raise too_much_text_error(document.path)
    reader = MarkdownReader(document)
    if cells:
        reader.apply_front_matter(cells[0].text)  # Quarto has its settings in the first cell
    for number, cell in enumerate(cells, start=1):
        if has_hiding_tag(cell.metadata.tags):
            continue
        start = FileLine(document.path, line=1, cell=number)
        if cell.cell_type == "markdown":
            reader.read_excerpt(Excerpt(cell.text, start))
        elif cell.cell_type == "code":
            reader.read_notebook_code(cell.text, start)


def _cells_of(notebook_json: str, path: Path) -> list[_Cell]:
    """Return a notebook's cells. Raise a ClaimError if it is damaged, or of another version."""
    try:
        # Unlike msgspec's own parser, `json` accepts the NaN that some outputs have.
        content = json.loads(notebook_json.removeprefix("\N{BYTE ORDER MARK}"))
        notebook = msgspec.convert(content, _Notebook)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ClaimError(
            f"{path} is not a valid notebook: {error}. Check that Jupyter opens it, and save it "
            "again from there."
        ) from None
    if notebook.nbformat != _SCHEMA_VERSION or notebook.cells is None:
        raise ClaimError(
            f"{path} has no cells in version {_SCHEMA_VERSION} of the notebook format. Open it in "
            "Jupyter and save it, which converts it."
        )
    return notebook.cells
