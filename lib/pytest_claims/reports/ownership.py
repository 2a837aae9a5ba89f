"""Telling the files that pytest-claims has written from a user's files of the same name.

Each file is known by its own content, and never by a list that is kept elsewhere. So a run that is
killed half way leaves nothing that blocks the next one, and a file that the user later puts in the
place of a report is theirs at once.

- A page has a generator tag.
- A record begins with its format.
- Markdown ends in a *seal*: a comment with a checksum. So an edited report is the user's too.

Earlier releases sealed no Markdown, and the first tagged no page. Such an *unmarked* report counts
as ours if it has the shape of one, and a record lies beside it. A *comparison* is the Markdown
that `pytest-claims compare` writes on two runs.
"""

import json
import os
import re
from pathlib import Path

from pytest_claims.digest import sha

_GENERATOR_TAG = '<meta name="generator" content="pytest-claims">'
_PAGE_HEAD_LENGTH = 500  # the number of characters within which a page has its meta tags

# Matches the start of `{"format": 1, "run": {"id": ...`, with any white space.
_START_OF_RECORD = re.compile(r'\s*\{\s*"format":\s*\d+,\s*"run":\s*\{\s*"id":')

_SEAL = re.compile(r"<!-- Written by pytest-claims, which will replace it\. (?P<checksum>\w+) -->")
_CHECKSUM_LENGTH = 12

# An unmarked report.md: a title, then anything, then a rule and one last line on the trials.
_UNMARKED_REPORT = re.compile(
    r"# .*\n\n---\n\nSeed block \d+\. Trials: [\d,]+ computed[^\n]*\n", re.DOTALL
)
# An unmarked comparison: its title and one line, and then any number of headings with their lists.
_UNMARKED_COMPARISON = re.compile(
    r"## Since the last run\n\n[^\n]+\n(\n### [^\n]+\n\n(- [^\n]+\n)+)*"
)
# An unmarked page is known by this tag, which all our pages have.
_SECURITY_POLICY_TAG = (
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; """
    """style-src 'unsafe-inline'; script-src 'unsafe-inline'">"""
)


def sealed(markdown: str) -> str:
    """Add the last line by which the Markdown is known again as ours. No renderer shows it."""
    seal = f"<!-- Written by pytest-claims, which will replace it. {_checksum(markdown)} -->"
    return f"{markdown}\n{seal}\n"


def belongs_to_user(path: Path) -> bool:
    """Return whether writing a report to this path would destroy something of the user's."""
    if not os.path.lexists(path):
        return False
    if not path.is_file():  # a folder, or a broken link
        return True
    text = _text_of(path)
    if text == "":  # an empty file, such as mktemp makes, has nothing to lose
        return False
    return not _is_ours(path, text)


def is_our_page(path: Path) -> bool:
    """Return whether this path holds an HTML page with our generator tag."""
    return path.is_file() and _GENERATOR_TAG in _text_of(path)[:_PAGE_HEAD_LENGTH]


def _is_ours(path: Path, text: str) -> bool:
    """Return whether we have written the file at `path`, whose content is `text`.

    Pages, records and Markdown each have their own test. A file that neither starts as our pages
    do nor is named *.json is tested as Markdown.
    """
    if text.startswith("<!doctype html>"):
        return _is_our_html(path, text)
    if path.suffix == ".json":
        return _is_record(text)
    return _is_our_markdown(path, text)


def _is_our_html(path: Path, text: str) -> bool:
    """Return whether the HTML has our generator tag, or is an unmarked page beside a record."""
    head = text[:_PAGE_HEAD_LENGTH]
    if _GENERATOR_TAG in head:
        return True
    return _SECURITY_POLICY_TAG in head and _has_a_record_beside(path)


def _is_our_markdown(path: Path, text: str) -> bool:
    """Return whether the text is Markdown that we have written, and that nobody has edited."""
    seal = _SEAL.search(text)
    if seal:  # we wrote it, and the checksum shows whether it has been edited since
        without_seal = text.replace(seal[0], "")
        return seal["checksum"] == _checksum(without_seal)
    if _UNMARKED_REPORT.fullmatch(text):  # an earlier release's report, if its other files are here
        return _has_a_record_beside(path) or is_our_page(path.with_name("report.html"))
    # An earlier release's comparison is a single file, so only its shape can tell.
    return _UNMARKED_COMPARISON.fullmatch(text) is not None


def _has_a_record_beside(path: Path) -> bool:
    """Return whether the file's folder holds a record: report.json, or a night of a history."""
    json_files = (file for file in path.parent.glob("*.json") if file.is_file())
    return any(_is_record(_text_of(file)) for file in json_files)


def _is_record(text: str) -> bool:
    """Return whether the text is a record, even one that is cut short or has been reformatted."""
    if _START_OF_RECORD.match(text):
        return True
    try:
        content = json.loads(text)  # a formatter may have sorted its keys
    except (ValueError, RecursionError):
        return False
    return isinstance(content, dict) and {"format", "run", "claims"} <= content.keys()


def _checksum(markdown: str) -> str:
    """Return a digest of the text's words alone, without punctuation or white space.

    So the digest stays the same if a formatter reflows the text, or git changes its line ends.
    """
    # Characters beyond ASCII become escapes such as \u2713, and so count as words too.
    as_ascii = markdown.encode("ascii", "backslashreplace").decode()
    words = re.findall(r"[A-Za-z0-9]+", as_ascii)
    return sha(words)[:_CHECKSUM_LENGTH]


def _text_of(path: Path) -> str:
    """Read any file as text. Bytes that are not UTF-8 are replaced, and raise no error."""
    return path.read_text(encoding="utf-8", errors="replace")
