"""Finding the file that Quarto's {{< include >}} or MyST's {include} names.

An included file is published in `source.html`. So it has to lie within the project, and a stray
path or link can't publish some other file of the machine.
"""

from collections.abc import Iterable
from pathlib import Path

from pytest_claims.texts.document import Document
from pytest_claims.texts.files import is_latex, is_notebook
from pytest_claims.texts.inclusion import IncludeCommand
from pytest_claims.texts.markdown.book import book_folder


def find_included_file(
    name: str, folders: Iterable[Path], command: IncludeCommand, document: Document
) -> Path | None:
    """Return the path of an included file, in the first of the folders that has it.

    A name that starts with "/" is looked for in the top folder of the book instead.

    Return None for a file that pytest-claims itself writes, such as a table of results. It is not
    to be read, since it is missing or out of date until the run ends. Raise a ClaimError if any
    other file is missing, lies outside the project, or is not Markdown.
    """
    if name.startswith("/"):
        possible_paths = [book_folder(document) / name.lstrip("/")]
    else:
        possible_paths = [folder / name for folder in folders]
    path = next(filter(document.disk.is_file, possible_paths), None)
    path_if_missing = possible_paths[0]
    if document.is_output_of_run(path or path_if_missing):
        return None
    if path is None:
        raise command.missing_file_error()
    project_folder = _project_folder(document)
    if not path.resolve().is_relative_to(project_folder):
        raise command.error(
            f"leads out of the project, which is the folder {project_folder}. Move the file into "
            "it, or run from a folder that holds both files."
        )
    if is_notebook(path) or is_latex(path):
        raise command.error(
            "names a file that is not Markdown, and can't be followed. Name the files that have "
            "the cited phrases as sources of their own, in place of this one."
        )
    return path


def _project_folder(document: Document) -> Path:
    """Return the folder within which included files have to lie.

    Up to three folders hold the book: its own top folder, its git repository, and the current
    folder if the book is inside that. The project is whichever of them is highest up, and so has
    the shortest path.
    """
    book = book_folder(document)
    folders = [book]
    repositories = [folder for folder in (book, *book.parents) if (folder / ".git").exists()]
    if repositories:
        folders.append(repositories[0])
    if book.is_relative_to(Path.cwd()):
        folders.append(Path.cwd())
    return min(folders, key=lambda folder: len(folder.parts))
