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


def has_hiding_tag_in(text: str) -> bool:
    """Return whether a list of tags in YAML or JSON, such as "[remove-cell]", has a hiding one."""
    return has_hiding_tag(re.findall(r"[\w-]+", text))


def is_hidden_by_attributes(attributes: str) -> bool:
    """Return whether attributes such as {.content-visible when-format="pdf"} hide their content."""
    classes = set(_CLASS.findall(_QUOTED_VALUE.sub("", attributes)))
    if classes & _HIDING_CLASSES:
        return True
    if not classes & {"content-hidden", "content-visible"}:
        return False
    conditions = list(_CONDITION.finditer(attributes))
    if any(condition["subject"] != "format" for condition in conditions):
        return True  # it depends on a profile or on metadata
    conditions_hold = all(map(_holds_on_the_web, conditions))
    return conditions_hold if "content-hidden" in classes else not conditions_hold


def _holds_on_the_web(condition: re.Match[str]) -> bool:
    """Return whether a when-format or an unless-format holds for a web page."""
    names_the_web = condition["value"] in _WEB_FORMATS
    return names_the_web if condition["word"] == "when" else not names_the_web


class HiddenRegions:
    """Follows the divs and cells of one text from top to bottom, to tell where it is hidden."""

    def __init__(self) -> None:
        self._open_divs = 0
        # How many divs were open outside the outermost hidden one, or None if none is hidden.
        self._divs_outside_hidden: int | None = None
        self._is_in_hidden_cell = False

    @property
    def is_hidden(self) -> bool:
        """Whether the text at this point is hidden."""
        return self._divs_outside_hidden is not None or self._is_in_hidden_cell

    def pass_div_fence(self, after_colons: str) -> None:
        """Open a div at a line such as "::: {.hidden}", or close one at a line of colons alone."""
        if after_colons:
            self._open_div(attributes=after_colons)
        elif self._open_divs:
            self._close_div()

    def start_cell(self, metadata: str = "") -> None:
        """Start a new cell of a MyST text, as the line +++ {"tags": ["remove-cell"]} does."""
        self._is_in_hidden_cell = has_hiding_tag_in(metadata)

    def _open_div(self, attributes: str) -> None:
        if self._divs_outside_hidden is None and is_hidden_by_attributes(attributes):
            self._divs_outside_hidden = self._open_divs
        self._open_divs += 1

    def _close_div(self) -> None:
        self._open_divs -= 1
        if self._open_divs == self._divs_outside_hidden:
            self._divs_outside_hidden = None
