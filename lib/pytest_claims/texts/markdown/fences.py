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
from pytest_claims.texts.markdown.hiding import is_hidden_by_attributes, text_has_hiding_tag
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
    cell_header = _CODE_CELL.fullmatch(first_line)
    if cell_header and _is_code_cell(cell_header, dialect):
        return CodeCell(fence.content, place.below(1), cell_header["options"] or "")
    directive_header = _DIRECTIVE.fullmatch(first_line)
    if directive_header:
        directive = _parse_directive(directive_header, fence.content, place)
        return _content_of_directive(directive)
    is_raw_output = first_line.startswith("{=")  # such as {=html}, which is markup and not text
    if is_raw_output or is_hidden_by_attributes(first_line):
        return None
    return Code(fence.content, place.below(1))


def is_myst_code_cell(token: Token) -> bool:
    """Return whether the token is a fence with MyST's directive {code-cell}.

    MyST can write a notebook as one Markdown file. Such a fence is then a cell of its own, and so
    ends the cell of text before it.
    """
    return token.type in FENCE_TYPES and token.info.strip().startswith("{code-cell}")


def _is_code_cell(first_line: re.Match[str], dialect: Dialect) -> bool:
    """Return whether a first line such as {stan} starts a cell of code, and not a directive.

    Both are written as a name in braces, so the name and the dialect have to decide.
    """
    name = first_line["language"]
    if name in _UNSHOWN_DIRECTIVES:  # such as {mermaid}, which is a diagram in Quarto too
        return False
    if dialect is Dialect.QUARTO:  # Quarto has no directives
        return True
    has_options_in_braces = bool(first_line["options"])  # as in {stan, echo=FALSE}
    return name in _CELL_LANGUAGES or has_options_in_braces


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
    """Return the options at the start of a directive's content, and the offset of their end.

    They are either YAML between two lines "---", or lines such as ":name: intro".
    """
    between_dashes = _OPTIONS_BETWEEN_DASHES.match(content)
    if between_dashes:
        mapping = read_yaml_mapping(between_dashes["yaml"])
        if mapping is None:
            # Broken YAML may still be meant to hide the cell. As the value of "tags", all of it
            # will be searched for a word such as "remove-cell".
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
    if directive.name == "math":  # the formula may start on the first line, after {math}
        return Formula(f"{directive.argument} {directive.body}", directive.body_start)
    return _prose_of(directive)


def _prose_of(directive: _Directive) -> Prose:
    """Join the title and the body of a directive such as {note} into one text of Markdown."""
    title = "" if directive.name in _DIRECTIVES_WITHOUT_TITLE else directive.argument
    # Empty lines take the place of the options, so that the body's lines keep their numbers.
    line_breaks = "\n" * (directive.body_start.line - directive.place.line)
    return Prose(title + line_breaks + directive.body, directive.place)


def _is_unshown(directive: _Directive) -> bool:
    """Return whether a directive adds no text to the document, by its name, argument or options."""
    if directive.name in _UNSHOWN_DIRECTIVES:
        return True
    if directive.name == "only":  # such as "{only} latex", which is for the printed book
        return not _surely_holds_on_the_web(directive.argument)
    if directive.name == "include" and directive.options.keys() & _LITERAL_OPTIONS:
        return True  # like {literalinclude}, it lists another file's code, which is not read
    tags = directive.options.get("tags", "")
    classes = directive.options.get("class", "")
    return text_has_hiding_tag(f"{tags} {classes}")


def _surely_holds_on_the_web(condition: str) -> bool:
    """Return whether the condition of {only}, such as "html or epub", surely holds on the web."""
    alternatives = [alternative.strip() for alternative in condition.split(" or ")]
    return "html" in alternatives or "not latex" in alternatives
