"""Telling what a fence holds. A fence is a block between two lines of backticks or of colons.

Its first line decides:

    ```python             code to be shown
    ```{r, echo=FALSE}    a cell of code that Quarto or R Markdown runs
    ```{note} A title     a directive of MyST, which may hold prose, code, a formula or an include

A directive's body may start with options, as lines such as ":name: intro" or between two "---".
"""

import re
from typing import NamedTuple

from markdown_it.token import Token

from pytest_claims.texts.document import FileLine
from pytest_claims.texts.markdown.book import read_yaml_mapping
from pytest_claims.texts.markdown.hiding import has_hiding_tag_in, is_hidden_by_attributes
from pytest_claims.texts.markdown.parser import Dialect

FENCE_TYPES = ("fence", "colon_fence")  # of the parser's tokens

_DIRECTIVE = re.compile(r"\{(?P<name>[\w:-]+)\}(?P<argument>.*)")
_CODE_CELL = re.compile(r"\{(?P<language>\w+)(?P<options>[\s,].*)?\}")
_OPTIONS_BETWEEN_DASHES = re.compile(r"-{3,}[ \t]*\n(?P<yaml>(?:.*\n)*?)-{3,}[ \t]*(?:\n|\Z)")
_OPTION_LINE = re.compile(r"[ \t]*:(?P<name>[\w-]+):(?P<value>.*)\n?")

# Outside Quarto, only these names start a cell of code. Any other is taken for a directive.
_CELL_LANGUAGES = ("r", "python", "julia", "bash", "sql")
_CODE_DIRECTIVES = ("code", "code-block", "code-cell", "sourcecode", "eval-rst")
# These show nothing, or nothing that is text of this file.
_UNSHOWN_DIRECTIVES = (
    *("comment", "raw", "index", "meta", "todo", "ifconfig", "toctree", "bibliography"),
    *("image", "mermaid", "dot", "graphviz", "literalinclude"),
)
# The argument of these is a path, a label or a condition. That of any other directive is a title.
_DIRECTIVES_WITHOUT_TITLE = ("figure", "figure-md", "only", "solution", "solution-start")
# With any of these options, an included file is shown as code.
_LITERAL_OPTIONS = {"literal", "code", "lang", "language"}


class Code(NamedTuple):
    """Code that is shown as it stands."""

    text: str
    start: FileLine


class CodeCell(NamedTuple):
    """Code that is run when the book is built. Its options may hide it."""

    text: str
    start: FileLine
    header_options: str  # from the fence's first line, such as ", echo=FALSE"


class Formula(NamedTuple):
    latex: str
    start: FileLine


class Prose(NamedTuple):
    """The Markdown of a directive such as {note}. Its first line is the title, if there is one."""

    markdown: str
    start: FileLine


class Include(NamedTuple):
    """The directive {include}."""

    file_name: str
    options: dict[str, str]


FenceContent = Code | CodeCell | Formula | Prose | Include


class _Directive(NamedTuple):
    name: str
    argument: str  # the rest of the first line
    options: dict[str, str]
    body: str  # what follows the options
    place: FileLine  # of the first line
    body_start: FileLine


def content_of_fence(fence: Token, place: FileLine, dialect: Dialect) -> FenceContent | None:
    """Return what a fence that starts at `place` holds, or None if the page shows nothing of it."""
    first_line = fence.info.strip()
    cell = _CODE_CELL.fullmatch(first_line)
    if cell and _is_code_cell(cell, dialect):
        return CodeCell(fence.content, place.below(1), cell["options"] or "")
    directive = _DIRECTIVE.fullmatch(first_line)
    if directive:
        return _content_of_directive(_parse_directive(directive, fence.content, place))
    is_raw_output = first_line.startswith("{=")  # such as {=html}
    if is_raw_output or is_hidden_by_attributes(first_line):
        return None
    return Code(fence.content, place.below(1))


def is_myst_code_cell(token: Token) -> bool:
    """Return whether the token is MyST's {code-cell}, which ends the cell of text before it."""
    return token.type in FENCE_TYPES and token.info.strip().startswith("{code-cell}")


def _is_code_cell(first_line: re.Match[str], dialect: Dialect) -> bool:
    """Return whether a first line such as {stan} starts a cell of code, and not a directive."""
    language = first_line["language"]
    if language in _UNSHOWN_DIRECTIVES:
        return False
    return dialect is Dialect.QUARTO or language in _CELL_LANGUAGES or bool(first_line["options"])


def _parse_directive(first_line: re.Match[str], content: str, place: FileLine) -> _Directive:
    """Split a directive's content into its options and its body."""
    options, options_end = _leading_options(content)
    return _Directive(
        name=first_line["name"],
        argument=first_line["argument"].strip(),
        options=options,
        body=content[options_end:],
        place=place,
        body_start=place.below(1 + content.count("\n", 0, options_end)),
    )


def _leading_options(content: str) -> tuple[dict[str, str], int]:
    """Return the options at the start of a directive's content, and the offset of their end."""
    between_dashes = _OPTIONS_BETWEEN_DASHES.match(content)
    if between_dashes:
        mapping = read_yaml_mapping(between_dashes["yaml"])
        if mapping is None:  # it may still name a tag that hides the cell
            return {"tags": between_dashes["yaml"]}, between_dashes.end()
        return {name: str(value) for name, value in mapping.items()}, between_dashes.end()
    options = {}
    end = 0
    while line := _OPTION_LINE.match(content, end):
        options[line["name"]] = line["value"].strip().strip("\"'")
        end = line.end()
    return options, end


def _content_of_directive(directive: _Directive) -> FenceContent | None:
    """Return what a directive holds, or None if the page shows nothing of it."""
    if _is_unshown(directive):
        return None
    if directive.name == "include":
        return Include(directive.argument, directive.options)
    if directive.name in _CODE_DIRECTIVES:
        return Code(directive.body, directive.body_start)
    if directive.name == "math":
        return Formula(f"{directive.argument} {directive.body}", directive.body_start)
    title = "" if directive.name in _DIRECTIVES_WITHOUT_TITLE else directive.argument
    line_breaks = "\n" * (directive.body_start.line - directive.place.line)  # to keep each line
    return Prose(title + line_breaks + directive.body, directive.place)


def _is_unshown(directive: _Directive) -> bool:
    """Return whether a directive is left out, by its name, its argument or its options."""
    if directive.name == "only":
        return not _includes_the_web(directive.argument)
    if directive.name == "include" and directive.options.keys() & _LITERAL_OPTIONS:
        return True
    tags_and_classes = f"{directive.options.get('tags')} {directive.options.get('class')}"
    return directive.name in _UNSHOWN_DIRECTIVES or has_hiding_tag_in(tags_and_classes)


def _includes_the_web(condition: str) -> bool:
    """Return whether the condition of {only}, such as "html or epub", surely holds on the web."""
    alternatives = [alternative.strip() for alternative in condition.split(" or ")]
    return "html" in alternatives or "not latex" in alternatives
