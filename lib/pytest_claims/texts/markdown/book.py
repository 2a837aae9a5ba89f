"""The book that a Markdown file belongs to: its folder, and its settings in YAML."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import Document

# Settings from YAML. Each value is a string, a list, or more settings.
Settings = dict[str, object]

_QUARTO_PROJECT_FILES = ("_quarto.yml", "_quarto.yaml")
_QUARTO_FOLDER_FILES = ("_metadata.yml", "_metadata.yaml")
# One of these stands in the top folder of a book of Quarto, MyST, Jupyter Book or Sphinx.
_BOOK_FILES = (*_QUARTO_PROJECT_FILES, "myst.yml", "_toc.yml", "conf.py")

# Settings at the very start of a file, from a line "---" to a line "---" or "...".
_FRONT_MATTER = re.compile(
    r"""
    \A \ufeff? \s* --- [ \t]* \n
    (?P<yaml> (?:\#[^\n]*\n\s*)*+    # any comments
              [\w"'-]+ [ ]* :        # a first key, which tells this from two horizontal rules
              .*? \n )
    (?: --- | \.\.\. ) [ \t]* $
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


class FrontMatter(NamedTuple):
    """The settings at the start of a text."""

    yaml: str
    end: int  # the offset in the text at which they end


def front_matter_of(text: str) -> FrontMatter | None:
    """Return the YAML between two "---" lines at the start of a text, or None if there is none."""
    # The pattern knows only "\n". Each "\r\n" becomes two characters again, a space and "\n", so
    # that an offset in the copy is also right for `text`.
    with_line_feeds = text.replace("\r\n", " \n").replace("\r", "\n")
    match = _FRONT_MATTER.match(with_line_feeds)
    return FrontMatter(match["yaml"], match.end()) if match else None


def read_yaml_mapping(text: str) -> Settings | None:
    """Return the settings in a YAML text, or None if it is not valid or holds no mapping."""
    try:
        # This loader runs no code, accepts any tag such as !expr, and reads "false" as a string.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    if content is None:  # the text is empty
        return {}
    return content if isinstance(content, dict) else None


def book_folder(document: Document) -> Path:
    """Return the top folder of the document's book, or else the folder of its main file."""
    own_folder = document.path.resolve().parent
    for folder in (own_folder, *own_folder.parents):
        if any(document.disk.is_file(folder / name) for name in _BOOK_FILES):
            return folder
    return own_folder


def quarto_settings(document: Document) -> list[Settings]:
    """Return the settings of the document's Quarto project and folders, the most general first.

    For book/part/intro.qmd, they come from book/_quarto.yml, book/_metadata.yml and
    book/part/_metadata.yml, as far as those files exist.
    """
    top_folder = book_folder(document)
    paths = [top_folder / name for name in _QUARTO_PROJECT_FILES]
    for folder in reversed(document.path.resolve().parents):
        if folder.is_relative_to(top_folder):
            paths += [folder / name for name in _QUARTO_FOLDER_FILES]
    return [_read_settings(path, document) for path in paths if document.disk.is_file(path)]


def _read_settings(path: Path, document: Document) -> Settings:
    """Return the settings in one of Quarto's YAML files. Raise a ClaimError if it is not valid.

    The file may tell Quarto to hide code. Going on without it could publish that code.
    """
    settings = read_yaml_mapping(document.disk.read_text(path))
    if settings is None:
        raise ClaimError(
            f"{path} is not valid YAML, so it is unknown which code {document.path.name} hides. "
            "Correct that file."
        )
    return settings
