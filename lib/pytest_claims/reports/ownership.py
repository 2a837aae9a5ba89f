"""Tells the files that pytest-claims has written from a user's files of the same name.

Each file is known by its own content, and never by a list that is kept elsewhere. So a run that is
killed half way leaves nothing that blocks the next one, and a file that the user later puts in the
place of a report is theirs at once. A page has a generator tag, and a record begins with its
format. Markdown ends in a comment with a checksum, so an edited report is the user's too.

Earlier releases marked no Markdown, and the first marked no page. Such a report counts if it has
the shape of one and a record lies beside it.
"""

import json
import os
import re
from pathlib import Path

from pytest_claims.digest import sha

_GENERATOR = '<meta name="generator" content="pytest-claims">'
_SEAL = re.compile(r"<!-- Written by pytest-claims, which will replace it\. (\w+) -->")
_START_OF_RECORD = re.compile(r'\s*\{\s*"format":\s*\d+,\s*"run":\s*\{\s*"id":')
_HEAD = 500  # characters within which a page has its tag, and a record its format

_FACTS = r"Seed block \d+\. Trials: [\d,]+ computed"
_UNMARKED_REPORT = re.compile(rf"# .*\n\n---\n\n{_FACTS}[^\n]*\n", re.DOTALL)
_UNMARKED_COMPARISON = re.compile(
    r"## Since the last run\n\n[^\n]+\n(\n### [^\n]+\n\n(- [^\n]+\n)+)*"
)
_UNMARKED_PAGE = (
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; """
    """style-src 'unsafe-inline'; script-src 'unsafe-inline'">"""
)


def sealed(markdown: str) -> str:
    """Gives the Markdown with a last line by which it is known again. No renderer shows that."""
    seal = f"<!-- Written by pytest-claims, which will replace it. {_checksum(markdown)} -->"
    return f"{markdown}\n{seal}\n"


def is_users(path: Path) -> bool:
    """Tells whether this path holds something that pytest-claims did not write."""
    if not os.path.lexists(path):
        return False
    if not path.is_file():
        return True
    text = _text_of(path)
    return text != "" and not _is_ours(path, text)  # an empty file, as mktemp makes, loses nothing


def is_our_page(path: Path) -> bool:
    return path.is_file() and _GENERATOR in _text_of(path)[:_HEAD]


def _is_ours(path: Path, text: str) -> bool:
    head = text[:_HEAD]
    if head.startswith("<!doctype html>"):
        return _GENERATOR in head or (_UNMARKED_PAGE in head and _has_a_record_beside(path))
    if path.suffix == ".json":
        return _is_record(text)
    seal = _SEAL.search(text)
    if seal:
        return seal[1] == _checksum(text.replace(seal[0], ""))
    if _UNMARKED_REPORT.fullmatch(text):
        return _has_a_record_beside(path) or is_our_page(path.with_name("report.html"))
    return bool(_UNMARKED_COMPARISON.fullmatch(text))


def _has_a_record_beside(path: Path) -> bool:
    """A report has report.json beside it, and a history's page has the nights."""
    return any(_is_record(_text_of(file)) for file in path.parent.glob("*.json") if file.is_file())


def _is_record(text: str) -> bool:
    if _START_OF_RECORD.match(text):
        return True
    try:
        content = json.loads(text)  # a formatter may have sorted its keys
    except (ValueError, RecursionError):
        return False
    return isinstance(content, dict) and {"format", "run", "claims"} <= content.keys()


def _checksum(markdown: str) -> str:
    """Only letters and digits count, so that git's line ends or a formatter make no edit."""
    words = re.findall(r"[A-Za-z0-9]+", markdown.encode("ascii", "backslashreplace").decode())
    return sha(words)[:12]


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
