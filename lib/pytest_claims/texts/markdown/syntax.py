"""Rules for markdown-it that recognise the syntax of Quarto and MyST which its plugins lack.

The library tries its rules in turn at each line, and within a paragraph at each punctuation mark. A
rule returns whether its syntax starts there. If so, it adds a token and moves the parser's `state`
past it. With `silent`, the library only wants the answer, and the rule must add no token.

The rules for blocks and those for inline text are each kept in a *ruler*, which is an ordered list.
`ruler.before("link", name, rule)` inserts a rule so that it is tried before the library's "link".

A *cell* is a block of code that Quarto runs, which starts with a line such as ```{r}.
"""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from pytest_claims.texts.markdown.hiding import is_hidden_by_attributes

_LineRule = Callable[[StateBlock, int, int, bool], bool]
_InlineRule = Callable[[StateInline, bool], bool]

# Pandoc's attributes, such as {#sec-intro .unnumbered width="50%"} or {-}.
_ATTRIBUTE = r"""(?:[#.][\w:.-]++|[\w:.-]++=(?:"[^"]*+"|'[^']*+'|[^\s{}]*+)|=\w++|-)"""
_ATTRIBUTES = re.compile(rf"\{{\s*+(?:{_ATTRIBUTE}[\s,]*+)++\}}")

# Syntax that takes a whole line, by the type of its token.
_LINES = {
    # Either end of a div: "::: {.callout-note}" or ":::". But ":::{note}" is a directive of MyST.
    "div_fence": re.compile(r":{3,}+(?!\s*\{[\w:-]+\})(?P<content>.*)"),
    "quarto_include": re.compile(r"\{\{<\s*include\s(?P<content>.*)>\}\}"),
}

# Syntax within a line, by the type of its token.
_INLINE = {
    # MyST's roles, such as {ref}`the intro <intro>`.
    "role": re.compile(r"\{(?P<name>[\w:+-]+)\}(?P<ticks>`+)(?P<content>[^`]+)(?P=ticks)"),
    # Quarto's shortcodes, such as {{< meta title >}}.
    "shortcode": re.compile(r"(?<!\{)\{\{<[^<>]*>\}\}"),
    # A citation such as [see @smith, p. 3], or a cross-reference such as @fig-loss.
    "reference": re.compile(
        r"\[(?:[^\[\]@]*\s)?-?@\w[^\[\]]*\](?![(\[{])"
        r"|(?<![\w/])@(?i:fig|tbl|sec|eq|lst|thm|lem|cor|prp|def|exm|exr)-\w+(?:[-:.]\w+)*"
    ),
    # Attributes after an image, a link or code, or at the end of a heading or a formula.
    "attributes": re.compile(rf"(?<=[)`]){_ATTRIBUTES.pattern}|{_ATTRIBUTES.pattern}\s*$"),
}
# The same for Quarto and R Markdown alone.
_INLINE_IN_QUARTO = {
    # Any @key, which elsewhere may be a person or a decorator. And bookdown's \@ref(fig:loss).
    "reference": re.compile(r"(?<![\w/])@\w+(?:[-:.]\w+)*|\\@ref\([\w:-]+\)"),
    # LaTeX that only serves the printed book.
    "raw_latex": re.compile(r"\\(?:index|label)\{(?:[^{}]|\{[^{}]*\})*\}|\\(?:new|clear)page\b"),
}

_START_OF_CELL = re.compile(r"(?P<ticks>`{3,})\s*(?P<header>\{[a-zA-Z].*\})")

# The blocks that a line of this syntax ends, even without a blank line before it.
_INTERRUPTED_BLOCKS = ["paragraph", "reference", "blockquote", "list"]


def add_book_syntax(parser: MarkdownIt) -> None:
    """Add the rules for divs, includes, spans, footnotes, roles and references, for every dialect.

    The rules for whole lines come before "table", which is the library's first rule for blocks. The
    inline ones come before "link", since several of them start with a bracket too.
    """
    for token_type, pattern in _LINES.items():
        rule = _line_rule(token_type, pattern)
        # "alt" is the library's name for the blocks that a rule may interrupt.
        parser.block.ruler.before("table", token_type, rule, {"alt": _INTERRUPTED_BLOCKS})
    parser.inline.ruler.before("link", "span", _span_rule)
    parser.inline.ruler.before("link", "inline_footnote", _inline_footnote_rule)
    for token_type, pattern in _INLINE.items():
        parser.inline.ruler.before("link", token_type, _inline_rule(token_type, pattern))


def add_quarto_syntax(parser: MarkdownIt) -> None:
    """Add the rules that hold only in Quarto and R Markdown."""
    parser.block.ruler.before("fence", "code_cell", _code_cell_rule)
    for token_type, pattern in _INLINE_IN_QUARTO.items():
        rule = _inline_rule(token_type, pattern)
        rule_name = f"quarto_{token_type}"  # `add_book_syntax` has a "reference" already
        # The library's "escape" would otherwise take the backslash of \@ref or \index.
        parser.inline.ruler.before("escape", rule_name, rule)


def _line_rule(token_type: str, pattern: re.Pattern[str]) -> _LineRule:
    """Return a rule that turns each line which fits the pattern into one token of this type.

    The token's content is what the pattern's group "content" has matched: "{.hidden}" for the line
    "::: {.hidden}".
    """

    def rule(state: StateBlock, line: int, _end_line: int, silent: bool) -> bool:
        match = pattern.fullmatch(_stripped_line(state, line))
        if match is None or state.is_code_block(line):
            return False
        if not silent:
            token = state.push(token_type, tag="", nesting=0)
            token.content = match["content"].strip()
            token.map = [line, line + 1]
            state.line = line + 1
        return True

    return rule


def _code_cell_rule(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """Turn a cell of code, from its line ```{r} to its closing backticks, into a "fence" token.

    The library's own rule would end the cell too early, at backticks that are indented, as in a
    string. The rest of a hidden cell would then be shown. This rule passes over backticks that are
    indented more than the cell's first line.
    """
    opening = _START_OF_CELL.fullmatch(_stripped_line(state, line))
    if opening is None or state.is_code_block(line):
        return False
    last_line = _last_line_of_cell(state, line, end_line, opening["ticks"])
    if last_line is None:
        return False
    if not silent:
        token = state.push("fence", tag="code", nesting=0)
        token.info = opening["header"]
        indentation = state.sCount[line]  # which is taken off each line of the code
        token.content = state.getLines(line + 1, last_line, indentation, keepLastLF=True)
        token.map = [line, last_line + 1]
        state.line = last_line + 1
    return True


def _last_line_of_cell(state: StateBlock, first_line: int, end_line: int, ticks: str) -> int | None:
    """Return the number of the line whose backticks close a cell. `ticks` are those that opened it.

    Return None if the cell is not closed before the next cell, or before `end_line`.
    """
    indentations = state.sCount
    for line in range(first_line + 1, end_line):
        text = _stripped_line(state, line)
        is_indented_further = indentations[line] > indentations[first_line]
        if is_indented_further or not text.startswith(ticks):
            continue  # an ordinary line of the cell's code
        has_only_backticks = not text.strip("`")
        if has_only_backticks:
            return line
        if _START_OF_CELL.fullmatch(text):
            return None
    return None


def _stripped_line(state: StateBlock, line: int) -> str:
    """Return the text of the line with this number, without white space at its ends."""
    line_start, line_end = state.bMarks[line], state.eMarks[line]
    return state.src[line_start:line_end].strip()


def _inline_rule(token_type: str, pattern: re.Pattern[str]) -> _InlineRule:
    """Return a rule for text that fits the pattern. Its token has the named groups in `meta`."""

    def rule(state: StateInline, silent: bool) -> bool:
        match = pattern.match(state.src, state.pos, state.posMax)
        if match is None:
            return False
        if not silent:
            token = state.push(token_type, tag="", nesting=0)
            token.content = match.group()
            token.meta = match.groupdict()
        state.pos = match.end()
        return True

    return rule


def _span_rule(state: StateInline, silent: bool) -> bool:
    """Read a span such as [words]{.mark}, and add the tokens of only the words in its brackets.

    A hidden span, such as [words]{.hidden}, is passed over and adds no tokens.
    """
    closing_bracket = _closing_bracket(state, state.pos)
    if closing_bracket is None:
        return False
    attributes = _ATTRIBUTES.match(state.src, closing_bracket + 1, state.posMax)
    if attributes is None:
        return False
    if not silent and not is_hidden_by_attributes(attributes.group()):
        _add_tokens_between(state, state.pos + 1, closing_bracket)
    state.pos = attributes.end()
    return True


def _inline_footnote_rule(state: StateInline, silent: bool) -> bool:
    """Read a footnote such as ^[words]. Its token has the words, which are not parsed yet."""
    if state.src[state.pos] != "^":
        return False
    opening_bracket = state.pos + 1
    closing_bracket = _closing_bracket(state, opening_bracket)
    if closing_bracket is None:
        return False
    if not silent:
        token = state.push("inline_footnote", tag="", nesting=0)
        token.content = state.src[opening_bracket + 1 : closing_bracket]
    state.pos = closing_bracket + 1
    return True


def _closing_bracket(state: StateInline, position: int) -> int | None:
    """Return the position of the "]" for a "[" at this position, or None if either is missing."""
    if not state.src.startswith("[", position):
        return None
    closing_bracket: int = state.md.helpers.parseLinkLabel(state, position)
    return closing_bracket if closing_bracket >= 0 else None


def _add_tokens_between(state: StateInline, start: int, end: int) -> None:
    """Have the library parse the paragraph's text between two offsets, and add its tokens.

    The library parses from `state.pos` up to `state.posMax`. The caller has to set `pos`
    afterwards.
    """
    outer_end = state.posMax
    state.pos = start
    state.posMax = end
    state.md.inline.tokenize(state)
    state.posMax = outer_end
