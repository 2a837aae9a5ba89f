"""What a book leaves off its web pages, so that it is neither cited nor shown in `source.html`.

Quarto hides a div, a span or a block of code by its *attributes*, such as {.content-hidden}. MyST
and Jupyter Book hide a cell by its *tags*, such as "remove-cell".

Where it depends on how the book is built, as on a profile, the passage counts as hidden. A phrase
that is not found is noticed at once, but a solution that is published can't be taken back.
"""

import re
from collections.abc import Iterable

_HIDING_TAGS = {"remove-cell", "remove-input", "hide-cell", "hide-input"}
_HIDING_CLASSES = {"hidden", "notes"}  # "notes" are those of a speaker
_WEB_FORMATS = {"html", "html:js", "html4", "html5"}

# The condition of conditional content, such as when-format="pdf".
_CONDITION = re.compile(
    r"""(?P<word>when|unless)-(?P<subject>\w+)\s*=\s*["']?(?P<value>[^\s"'}]*)"""
)
_QUOTED_VALUE = re.compile(r"\"[^\"]*\"|'[^']*'")
# A class, such as ".hidden". A div may also give a single class without braces: "::: hidden".
_CLASS = re.compile(r"(?:^|(?<=[\s{,])\.)([\w-]+)")


def has_hiding_tag(tags: Iterable[str]) -> bool:
    """Return whether a cell with these tags is removed from the page, or is folded away."""
    return any(tag.replace("_", "-") in _HIDING_TAGS for tag in tags)


def text_has_hiding_tag(text: str) -> bool:
    """Return whether any word of a text is a tag that hides a cell.

    This serves for a list of tags that has not been parsed, such as "[remove-cell, slow]".
    """
    return has_hiding_tag(re.findall(r"[\w-]+", text))


def is_hidden_by_attributes(attributes: str) -> bool:
    """Return whether a div, a span or code with these attributes is left off the web page.

    That is so for each of these:

        {.hidden}
        {.content-hidden when-format="html"}
        {.content-visible when-format="pdf"}
    """
    without_values = _QUOTED_VALUE.sub("", attributes)  # title="a .hidden file" names no class
    classes = set(_CLASS.findall(without_values))
    if classes & _HIDING_CLASSES:
        return True
    is_conditional = bool(classes & {"content-hidden", "content-visible"})
    if not is_conditional:
        return False
    conditions = list(_CONDITION.finditer(attributes))
    if any(condition["subject"] != "format" for condition in conditions):
        return True  # it depends on a profile or on metadata, which are unknown here
    conditions_hold = all(map(_holds_on_the_web, conditions))  # true if there are none
    if "content-hidden" in classes:
        return conditions_hold
    return not conditions_hold  # "content-visible" is shown only where its conditions hold


def _holds_on_the_web(condition: re.Match[str]) -> bool:
    """Return whether a when-format or an unless-format holds for a web page."""
    names_the_web = condition["value"] in _WEB_FORMATS
    return names_the_web if condition["word"] == "when" else not names_the_web


class HiddenRegions:
    """Tells whether the current point of a text lies in a hidden div or in a hidden cell.

    The caller goes through the text from top to bottom, and reports each line of colons and each
    start of a cell.
    """

    def __init__(self) -> None:
        # For each open div, the innermost last: whether it is hidden, or lies in one that is.
        self._hidden_by_div: list[bool] = []
        self._is_in_hidden_cell = False

    @property
    def is_hidden(self) -> bool:
        """Whether the text at this point is hidden."""
        return self._is_in_hidden_div() or self._is_in_hidden_cell

    def open_or_close_div(self, after_colons: str) -> None:
        """Open a div at a line such as "::: {.hidden}", or close one at a line of colons alone."""
        if after_colons:
            is_hidden = self._is_in_hidden_div() or is_hidden_by_attributes(after_colons)
            self._hidden_by_div.append(is_hidden)
        elif self._hidden_by_div:
            self._hidden_by_div.pop()

    def start_cell(self, metadata: str = "") -> None:
        """Start a new cell of a MyST text, as the line +++ {"tags": ["remove-cell"]} does."""
        self._is_in_hidden_cell = text_has_hiding_tag(metadata)

    def _is_in_hidden_div(self) -> bool:
        return bool(self._hidden_by_div) and self._hidden_by_div[-1]
