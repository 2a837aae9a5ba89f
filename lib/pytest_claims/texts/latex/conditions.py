r"""Following LaTeX's \if ... \else ... \fi, and skipping the branches that are not taken.

A *switch* is a yes or no that the author declares with \newif\ifdraft, sets with \drafttrue or
\draftfalse, and tests with \ifdraft. Most other conditions, such as \ifx and \ifnum, would need TeX
itself. Both of their branches are read.

The *stream* holds the tokens that are still to be read. A token that is passed to a method here has
just been taken from it.
"""

from enum import Enum, auto

from pytest_claims.errors import ClaimError
from pytest_claims.texts.latex.stream import TokenStream
from pytest_claims.texts.latex.tokens import LatexToken


class _AtElse(Enum):
    r"""What to do on reaching the \else of an \if whose \fi has not come yet."""

    SKIP_TO_FI = auto()  # the condition is true, so its second branch is not part of the text
    READ_ON = auto()  # the condition is false or unknown, so its second branch is read


class Conditions:
    """Keeps the switches of one text, and the conditions that are open in it."""

    def __init__(self, stream: TokenStream) -> None:
        self._stream = stream
        # The value of each switch, by the name of the macro that tests it.
        self.switches = {"iffalse": False, "iftrue": True}
        # An entry for each \if that waits for its \fi, the innermost last.
        self._open_conditions: list[_AtElse] = []

    def knows(self, macro: LatexToken) -> bool:
        r"""Return whether `read` handles the macro: \if, \else, \fi, or one like \drafttrue."""
        name = macro.value
        return self._sets_switch(name) or self._is_if(macro) or name in ("else", "fi")

    def read(self, macro: LatexToken) -> None:
        """Act on a macro that this class `knows`."""
        name = macro.value
        if self._sets_switch(name):
            self.switches[_switch_set_by(name)] = name.endswith("true")
        elif name == "else":
            self._read_else(macro)
        elif name == "fi":
            self._read_fi()
        else:
            self._read_if(macro)

    def _sets_switch(self, name: str) -> bool:
        r"""Return whether a macro is one such as \drafttrue, for a switch that was declared."""
        return name.endswith(("true", "false")) and _switch_set_by(name) in self.switches

    def _is_if(self, token: LatexToken) -> bool:
        r"""Return whether the token starts a condition that a \fi will end.

        No \fi ends the arrow \iff, or a macro with arguments in braces, such as \ifthenelse.
        """
        is_named_like_if = token.kind == "macro" and token.value.startswith("if")
        if not is_named_like_if or token.value == "iff":
            return False
        if token.value in self.switches:  # a switch has no arguments, even if a group follows
            return True
        has_argument_in_braces = self._stream.peek_text() == "{"
        return not has_argument_in_braces

    def _read_if(self, macro: LatexToken) -> None:
        r"""Act on an \if, according to what is known of its condition.

        If it is false, the first branch is skipped now. If it is true, the \else branch is skipped
        later. If its value is unknown, both branches are read.
        """
        switch_value = self.switches.get(macro.value)  # None if the condition is no switch
        if self._comments_out(macro):
            skipped = self._skip_first_branch(macro)
            self._stream.forget_markers(skipped)  # `pytest-claims fill` must not edit a comment
        elif switch_value is False:
            # Markers in this branch are still filled, since the author may turn the switch on.
            self._skip_first_branch(macro)
        elif switch_value is True:
            self._open_conditions.append(_AtElse.SKIP_TO_FI)
        else:
            self._open_conditions.append(_AtElse.READ_ON)

    def _comments_out(self, token: LatexToken) -> bool:
        r"""Return whether this is \iffalse or \if0, with which authors comment a passage out."""
        is_if_zero = token.value == "if" and self._stream.peek_text().startswith("0")
        return is_if_zero or token.value == "iffalse"

    def _skip_first_branch(self, opening: LatexToken) -> list[LatexToken]:
        r"""Skip the first branch of the \if `opening`, and return the tokens that were skipped.

        If the branch ends in \fi, the condition is over. If it ends in \else, the condition stays
        open while its second branch is read.
        """
        skipped = self._skip_branch(opening)
        if skipped[-1].is_macro("else"):
            self._open_conditions.append(_AtElse.READ_ON)  # the condition still waits for its \fi
        return skipped

    def _read_else(self, token: LatexToken) -> None:
        r"""Act on an \else: skip its branch if the condition is true, and otherwise read on."""
        if self._open_conditions and self._open_conditions[-1] is _AtElse.SKIP_TO_FI:
            self._open_conditions.pop()  # here, since the skipping takes the \fi too
            self._skip_branch(token)

    def _read_fi(self) -> None:
        """End the innermost condition, if one is open."""
        if self._open_conditions:
            self._open_conditions.pop()

    def _skip_branch(self, opening: LatexToken) -> list[LatexToken]:
        r"""Take and return a branch's tokens, up to and including the \else or \fi that ends it.

        If nothing ends it, raise a ClaimError that names `opening`, the branch's \if or \else.
        """
        skipped = []
        inner_conditions = 0
        while token := self._stream.take():
            skipped.append(token)
            if inner_conditions == 0 and (token.is_macro("else") or token.is_macro("fi")):
                return skipped
            if self._is_if(token):
                inner_conditions += 1
            elif token.is_macro("fi"):
                inner_conditions -= 1
        raise ClaimError(
            f"{opening.place}: This \\{opening.value} has no \\fi. Add one where its branch ends."
        )


def _switch_set_by(name: str) -> str:
    """Return the switch that a macro of this name would set: "ifdraft" for "drafttrue"."""
    suffix = "true" if name.endswith("true") else "false"
    return "if" + name.removesuffix(suffix)
