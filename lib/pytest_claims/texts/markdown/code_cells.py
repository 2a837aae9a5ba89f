"""What a page shows of a cell of code that Quarto or R Markdown runs.

The code is hidden if the option `echo` or `include` is false. An option can be set in these places,
of which the later overrides the earlier:

1. the settings of the project and of the folder, and then the file's front matter;
2. a call of `knitr::opts_chunk$set(echo = FALSE)` in an earlier cell;
3. the cell's first line, as in ```{r, echo=FALSE};
4. comments at the top of the cell, such as "#| echo: false".
"""

import re
from typing import NamedTuple

from pytest_claims.texts.document import Document
from pytest_claims.texts.markdown.book import Settings, quarto_settings, read_yaml_mapping
from pytest_claims.texts.markdown.hiding import text_has_hiding_tag

# "#| echo: false", or the same with another language's sign for a comment.
_OPTION_COMMENT = re.compile(r"(?:#|//|--|%%?) ?\| ?(?P<yaml>.*\n?)")
_OPTION_IN_R = re.compile(r"\b(?P<name>echo|include)\s*=\s*(?P<value>[^\s,)]+)")
_SETTING_OF_DEFAULTS = re.compile(r"^[^#\n]*opts_chunk\$set\((?P<options>[^)]*)", re.MULTILINE)

# Any other value, such as an expression in R, may hide the code, and so is taken to.
_TRUE_VALUES = ("true", "t", "fenced")
_OPTIONS_THAT_HIDE_CODE = {"echo", "include"}
# The keys under which settings hold the defaults of cells. No key at all is the top level.
_PATHS_TO_DEFAULTS = (
    (),
    ("execute",),
    ("knitr", "opts_chunk"),
    ("format", "html"),
    ("format", "html", "execute"),
)


class ShownCell(NamedTuple):
    """What the page shows of a cell, apart from its output."""

    code: str  # without the comments that hold options, and empty if the code is hidden
    option_line_count: int  # how many lines those comments took, and so how far down `code` is
    captions: list[str]  # of the figures and tables that it makes, in Markdown


class CodeCells:
    """Reads the cells of one document in order, and keeps the defaults of their options."""

    def __init__(self, document: Document) -> None:
        self._defaults: Settings = {}
        for settings in quarto_settings(document):
            self.apply_settings(settings)

    def apply_settings(self, settings: Settings) -> None:
        """Make the `echo` and `include` in these settings the defaults for all later cells.

        After the settings {"execute": {"echo": "false"}}, for example, code is hidden by default.
        """
        for keys in _PATHS_TO_DEFAULTS:
            options = _settings_under(settings, keys)
            for name in _OPTIONS_THAT_HIDE_CODE:
                if name in options:
                    self._defaults[name] = options[name]

    def read(self, cell: str, header_options: str = "") -> ShownCell:
        """Return what is shown of the next cell, and note any defaults that it sets for later ones.

        `header_options` is the end of the cell's first line, such as ", echo=FALSE".
        """
        option_lines, code = _split_off_option_comments(cell)
        from_header = _options_in_r_arguments(header_options)
        from_comments = _options_in_yaml(option_lines)
        options = self._defaults | from_header | from_comments  # the later overrides the earlier
        self._apply_defaults_set_by(code)

        is_included = _is_included(options)
        shows_code = is_included and _is_on(options, "echo")
        return ShownCell(
            code=code if shows_code else "",
            option_line_count=len(option_lines),
            captions=_captions_in(options) if is_included else [],
        )

    def _apply_defaults_set_by(self, code: str) -> None:
        """Follow each call such as `knitr::opts_chunk$set(echo = FALSE)` in a cell's code."""
        for call in _SETTING_OF_DEFAULTS.finditer(code):
            self._defaults |= _options_in_r_arguments(call["options"])


def _is_included(options: Settings) -> bool:
    """Return whether a cell is on the page at all. `include: false` or a tag can take it off."""
    tags_as_text = str(options.get("tags", ""))  # such as "['remove-cell']"
    return _is_on(options, "include") and not text_has_hiding_tag(tags_as_text)


def _settings_under(settings: Settings, keys: tuple[str, ...]) -> Settings:
    """Return settings["format"]["html"] for the keys ("format", "html"), or {} if missing."""
    for key in keys:
        nested = settings.get(key)
        if not isinstance(nested, dict):
            return {}
        settings = nested
    return settings


def _split_off_option_comments(cell: str) -> tuple[list[str], str]:
    """Return the lines of YAML in the comments at the top of a cell, and the code below them."""
    option_lines = []
    code = cell.lstrip("\r\n")
    end = 0
    while comment := _OPTION_COMMENT.match(code, end):
        option_lines.append(comment["yaml"])
        end = comment.end()
    return option_lines, code[end:]


def _options_in_yaml(option_lines: list[str]) -> Settings:
    """Return the options in lines of YAML, such as "echo: false".

    Lines that are not valid YAML may have been meant to hide the cell. To be safe, they are read as
    "include: false".
    """
    options = read_yaml_mapping("".join(option_lines))
    return {"include": "false"} if options is None else options


def _options_in_r_arguments(arguments: str) -> Settings:
    """Read `echo` and `include` among arguments in R, such as "plot, echo = FALSE"."""
    return {option["name"]: option["value"] for option in _OPTION_IN_R.finditer(arguments)}


def _is_on(options: Settings, name: str) -> bool:
    """Return whether an option is true, as it is by default."""
    return str(options.get(name, "true")).lower() in _TRUE_VALUES


def _captions_in(options: Settings) -> list[str]:
    """Return the captions of a cell's figure and table, unless the output is switched off."""
    if options.get("output") == "false" or options.get("eval") == "false":
        return []
    captions = [options.get("fig-cap"), options.get("tbl-cap")]
    return [caption for caption in captions if isinstance(caption, str)]
