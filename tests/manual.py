"""Reads a page of the manual as the steps that its reader takes.

"Writing docs" in docs/development.md says how a page marks its blocks. page_follower.py takes the
steps.
"""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

FILE_NAME = r"`(?P<file>[\w./-]+)`"

# The sentence before a block says what the block has to do with a file.
SENTENCE_OF_ACTION = {
    "save": rf"\b[Ss]ave\b.* as {FILE_NAME}:$",
    "add": rf"\b[Aa]dd\b.* (?:to|of) {FILE_NAME}:$",
    "change": rf"\b[Cc]hange\b.*{FILE_NAME}:$",
    "expect_in_file": rf"{FILE_NAME}[^`]* contains[^`]*:$",
}
ACTION_OF_LANGUAGE = {"sh": "run", "text": "expect_in_output"}


class PageError(AssertionError):
    """A page that breaks the conventions, or that does not do what it shows."""


@dataclass(frozen=True)
class Step:
    """One block of code, and what a reader does with it."""

    line: int
    language: str
    content: str
    action: str  # the method of `Reader` that takes this step
    file: str | None
    digits_vary: bool


@dataclass(frozen=True)
class Page:
    """A page's steps, and what must be there before the first one."""

    steps: list[Step]
    needed_modules: list[str]
    starts_in_a_checkout: bool


def read_page(text):
    tokens = MarkdownIt().enable("table").parse(text)
    steps = []
    page_comments = []
    sentence, block_comments = "", []
    for token in tokens:
        if token.type == "inline":
            sentence, block_comments = last_sentence(token.content), []
        elif token.type == "html_block":
            comments = comments_in(token.content)
            block_comments += comments
            page_comments += comments
        elif token.type in ("fence", "code_block"):
            steps.append(step_of(token, sentence, block_comments))
            sentence, block_comments = "", []
    needs = text_after("needs:", page_comments) or ""
    return Page(steps, needs.replace(",", " ").split(), "starts in a checkout" in page_comments)


def last_sentence(paragraph):
    one_line = " ".join(paragraph.split())
    return one_line.rpartition(". ")[2]


def comments_in(html):
    return [" ".join(words.split()) for words in re.findall(r"<!--(.*?)-->", html, re.S)]


def text_after(opening, comments):
    """Give the rest of the comment that has this opening, or None if there is none."""
    for comment in comments:
        if comment.startswith(opening):
            return comment.removeprefix(opening).strip()
    return None


def step_of(token, sentence, comments):
    line = token.map[0] + 1
    language = token.info.strip()
    if not re.fullmatch(r"\w+", language):
        raise PageError(f"Line {line}: open the block with ``` and one word for its language.")
    action, file = action_and_file(language, sentence, comments)
    if action is None:
        raise PageError(
            f"Line {line}: this block is neither run nor checked. End the sentence before it as in "
            '"Save this as `test_it.py`:". See "Writing docs" in docs/development.md.'
        )
    return Step(line, language, token.content, action, file, "digits vary" in comments)


def action_and_file(language, sentence, comments):
    if text_after("not run:", comments):
        return "check_syntax", None
    original = text_after("copied from:", comments)
    if original:
        return "expect_in_repository", original
    for action, pattern in SENTENCE_OF_ACTION.items():
        found = re.search(pattern, sentence)
        if found and names_a_file(found["file"]):
            return action, found["file"]
    return ACTION_OF_LANGUAGE.get(language), None


def names_a_file(word):
    """Tell `train.py` and `Makefile` from other words in backticks, such as `-v` or `0.5`."""
    return word == "Makefile" or re.search(r"\.[a-z]\w*$", word) is not None


def first_missing_part(shown, real, digits_vary=False):
    """Give the first part of the shown text that the real text lacks, or None if it has them all.

    Three dots separate the parts, which must come in order. Spaces and line breaks count as alike.
    """
    rest = plain(real, digits_vary)
    for part in shown.split("..."):
        wanted = plain(part, digits_vary)
        start = rest.find(wanted)
        if start < 0:
            return part.strip()
        rest = rest[start + len(wanted) :]
    return None


def plain(text, digits_vary):
    """Put the text on one line, and cut pytest's rules of dashes, whose length is the window's."""
    one_line = " ".join(text.split())
    short_rules = re.sub(r"([-=_])\1{2,}", r"\1\1\1", one_line)
    if digits_vary:
        return re.sub(r"-?\d+(?:[.,]\d+)*", "0", short_rules)
    return short_rules
