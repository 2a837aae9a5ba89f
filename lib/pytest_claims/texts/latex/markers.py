r"""Finding the markers among the tokens of one LaTeX file: \claim{gain}{5 points}

This is done before any macro is expanded, since `fill` needs each value's offset in the file.
"""

import re
from itertools import pairwise

from pytest_claims.texts.document import Marker
from pytest_claims.texts.latex.tokens import LatexToken

# The second name is for document classes that define the first, as llncs does.
_MARKER_MACROS = ("claim", "claimvalue")

# A character that LaTeX makes the author escape, as in the name "top\_5".
_ESCAPED_CHARACTER = re.compile(r"\\([_%#&$])")


def with_markers(tokens: list[LatexToken], text: str) -> list[LatexToken]:
    r"""Return a file's tokens, with a `Marker` attached to each \claim that starts a marker.

    `text` is the whole text of that file. A malformed marker is attached too, with a `problem` for
    the author to mend. That stops `fill`, but the text can still be cited.
    """
    groups = _BraceGroups(tokens, text)
    marked = list(tokens)
    for index, name_brace in _marker_starts(tokens, groups):
        marker = _marker_at(tokens[index], name_brace, groups)
        marked[index] = tokens[index]._replace(marker=marker)
    _flag_markers_that_swallow_the_next([token for token in marked if token.marker])
    return marked


def _flag_markers_that_swallow_the_next(macros: list[LatexToken]) -> None:
    r"""Set the `problem` of each marker whose value has the next marker inside it.

    That comes from a forgotten closing brace, as after the 5 in {\bf \claim{a}{5 and \claim{b}{6}}.
    """
    for macro, following in pairwise(macros):
        marker = macro.marker
        assert marker is not None  # only macros that start a marker are given
        value_end = marker.start + len(marker.written)
        if following.start < value_end:
            marker.problem = (
                f"This \\{macro.value} is not closed before the next. End its value with a }}."
            )


def _marker_at(macro: LatexToken, name_brace: int, groups: "_BraceGroups") -> Marker:
    r"""Make the `Marker` for one \claim{gain}{5 points}, or one with a `problem` if it is unclosed.

    `name_brace` is the index of the token "{" before "gain". The marker gets the name "gain", the
    written value "5 points", and the offset of the "5" in the file as its `start`.
    """
    value_brace = groups.next_closed_group(name_brace)
    if value_brace is None:
        problem = f"This marker is not closed. Write \\{macro.value}{{NAME}}{{VALUE}}."
        return Marker(macro.place, problem=problem)
    return Marker(
        macro.place,
        name=_ESCAPED_CHARACTER.sub(r"\1", groups.content(name_brace)),
        start=groups.offset_of_content(value_brace),
        written=groups.content(value_brace),
    )


def _marker_starts(tokens: list[LatexToken], groups: "_BraceGroups") -> list[tuple[int, int]]:
    """Return two indices for each marker: of its macro, and of the brace that opens its name."""
    starts = []
    for index, token in enumerate(tokens):
        if token.kind == "macro" and token.value in _MARKER_MACROS:
            name_brace = groups.opening_after(index)
            # Without a brace the macro is only mentioned, as in \newcommand{\claim}.
            if name_brace is not None:
                starts.append((index, name_brace))
    return starts


class _BraceGroups:
    """The {groups} in a list of tokens. Each is known by the index of its opening brace."""

    def __init__(self, tokens: list[LatexToken], text: str) -> None:
        self._tokens = tokens
        self._text = text
        self.closing_of: dict[int, int] = {}  # the index of each closed group's closing brace
        open_groups = []
        for index, token in enumerate(tokens):
            if token.kind == "{":
                open_groups.append(index)
            elif token.kind == "}" and open_groups:
                self.closing_of[open_groups.pop()] = index

    def opening_after(self, index: int) -> int | None:
        """Return the index of the "{" that follows this token, or None if something else follows.

        White space between the two is passed over.
        """
        for later in range(index + 1, len(self._tokens)):
            token = self._tokens[later]
            if token.kind == "{":
                return later
            is_space = token.kind == "text" and token.value.isspace()
            if not is_space:
                return None
        return None

    def next_closed_group(self, group: int) -> int | None:
        """Return the group that directly follows this one: {b} for the {a} in "{a} {b}".

        Return None if no group follows, or if either of the two lacks its closing brace.
        """
        if group not in self.closing_of:
            return None
        following = self.opening_after(self.closing_of[group])
        if following is None or following not in self.closing_of:
            return None
        return following

    def offset_of_content(self, group: int) -> int:
        """Return the offset in the file's text that is just after a group's opening brace."""
        return self._tokens[group].start + len("{")

    def content(self, group: int) -> str:
        """Return the file's text between the braces of a closed group."""
        closing = self._tokens[self.closing_of[group]]
        return self._text[self.offset_of_content(group) : closing.start]
