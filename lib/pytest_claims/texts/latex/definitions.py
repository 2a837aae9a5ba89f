r"""The author's own LaTeX macros and switches, and the branches of \if that the switches select.

A *switch* is a yes or no that the author declares with \newif\ifdraft, sets with \drafttrue or
\draftfalse, and tests with \ifdraft ... \else ... \fi. Most other conditions, such as \ifx and
\ifnum, would need TeX itself. Both of their branches are read.

A signature such as "*om" lists a macro's arguments: a star, an [optional] and a {mandatory} one.
The *stream* holds the tokens that are still to be read, and `spelled` joins tokens into a string,
in which a macro's name has no backslash.
"""

import re
from enum import Enum, auto
from functools import cache
from pathlib import Path

from pytest_claims.errors import ClaimError
from pytest_claims.texts.latex.known import BUILT_IN_MACROS
from pytest_claims.texts.latex.stream import Macro, TokenStream
from pytest_claims.texts.latex.tokens import LatexToken, spelled, tokenize

_NEW_COMMANDS = ("newcommand", "renewcommand", "providecommand", "DeclareRobustCommand")
_DEFS = ("def", "gdef", "edef", "xdef")

# The name of a macro that may set a switch, such as "drafttrue".
_SWITCH_SETTER = re.compile("(?P<stem>.+)(?P<value>true|false)")
# The parameters of a \def that has no delimiters between them, such as "#1#2".
_PLAIN_PARAMETERS = re.compile(r"(#\d)*")


class _AtElse(Enum):
    r"""What to do if the reading comes to the \else of an open condition."""

    SKIP_TO_FI = auto()  # the condition is known to be true
    READ_ON = auto()  # it is false, or its value is unknown


class Definitions:
    """Keeps track of what the author defines in a stream, and expands and branches accordingly."""

    def __init__(self, stream: TokenStream) -> None:
        self.authors_macros: dict[str, Macro] = {}
        self._stream = stream
        # The value of each switch, by the name of the macro that tests it.
        self._switches = {"iffalse": False, "iftrue": True}
        # An entry for each \if that waits for its \fi, the innermost last.
        self._open_conditions: list[_AtElse] = []

    def try_reading_macro(self, token: LatexToken) -> bool:
        r"""Act on a macro that was just taken from the stream, and return whether it was known.

        The first of these that fits decides: the macro makes a definition (\newcommand), sets a
        switch (\drafttrue), has a definition to expand to, or is part of a condition (\if, \else).
        """
        return (
            self._try_reading_definition(token.value)
            or self._try_setting_switch(token.value)
            or self._try_expanding(token)
            or self._try_reading_condition(token)
        )

    def _try_reading_definition(self, name: str) -> bool:
        r"""Read a definition if the macro starts one, as \def does, and return whether it does."""
        if name in _NEW_COMMANDS:
            self._read_new_command(name)
        elif name in _DEFS:
            self._read_def()
        elif name == "let":
            self._read_let()
        elif name == "newif":
            self._switches[self._take_macro_name()] = False
        else:
            return False
        return True

    def _try_expanding(self, token: LatexToken) -> bool:
        """Expand the macro if it has a definition, and return whether it has."""
        macro = self._look_up(token.value)
        if macro is None:
            return False
        self._stream.expand(token, macro)
        return True

    def _try_reading_condition(self, token: LatexToken) -> bool:
        r"""Act on an \if, an \else or a \fi, and return whether the macro is one of those."""
        if self._starts_condition(token):
            self._read_if(token)
        elif token.value == "else":
            self._read_else(token)
        elif token.value == "fi":
            self._read_fi()
        else:
            return False
        return True

    def take_expanded_name(self) -> str:
        r"""Take an argument as a name or a path, with the author's macros in it expanded.

        This serves \input{\folder/intro}. Macros are expanded only once, and without arguments.
        """
        tokens = []
        for token in self._stream.take_mandatory():
            if token.kind == "macro" and token.value in self.authors_macros:
                tokens.extend(self.authors_macros[token.value].body)
            else:
                tokens.append(token)
        return spelled(tokens)

    def _look_up(self, name: str) -> Macro | None:
        """Return the author's definition of a macro, or else the built-in one, or else None."""
        if name in self.authors_macros:
            return self.authors_macros[name]
        return _built_in_macro(name) if name in BUILT_IN_MACROS else None

    def _define(self, name: str, macro: Macro) -> None:
        """Store a definition, unless it uses LaTeX's internal macros, whose names have an @.

        Internal macros can't be expanded here, so the name keeps its earlier meaning. For example,
        the macro for a section still gives a heading after the author has restyled it.
        """
        if "@" not in spelled(macro.body):
            self.authors_macros[name] = macro

    def _take_macro_name(self) -> str:
        """Take the next argument as the name of a macro."""
        return spelled(self._stream.take_mandatory())

    def _read_new_command(self, command: str) -> None:
        r"""Read the rest of \newcommand{\name}[count][default]{body}, or of a command like it."""
        self._stream.take_arguments("*")  # a star makes no difference to the text
        name = self._take_macro_name()
        count_tokens, default = self._stream.take_arguments("oo")  # each is None if left out
        body = self._stream.take_mandatory()
        if command == "providecommand" and self._look_up(name):  # it never overrides a definition
            return
        signature = _signature_of(spelled(count_tokens or []), has_default=default is not None)
        self._define(name, Macro(signature, body, default or []))

    def _read_def(self) -> None:
        r"""Read the rest of \def\name#1#2{body}, and store the definition.

        It is not stored if the parameters have delimiters, as in \def\pair(#1,#2){body}, since no
        signature can describe those.
        """
        name = self._take_macro_name()
        parameters = spelled(self._take_through_opening_brace())
        body = self._stream.take_rest_of_group()
        if _PLAIN_PARAMETERS.fullmatch(parameters):
            signature = "m" * parameters.count("#")
            self._define(name, Macro(signature, body, default=[]))

    def _take_through_opening_brace(self) -> list[LatexToken]:
        """Take and return the tokens before the next opening brace, and drop that brace."""
        tokens = []
        while token := self._stream.take():
            if token.kind == "{":
                break
            tokens.append(token)
        return tokens

    def _read_let(self) -> None:
        r"""Read the rest of \let\name=\original, which copies a switch or a macro."""
        name = self._take_macro_name()
        original = self._stream.take_mandatory()
        if spelled(original) == "=":  # the sign is optional
            original = self._stream.take_mandatory()
        original_name = spelled(original)
        if original_name in self._switches:
            self._switches[name] = self._switches[original_name]
        elif definition := self._look_up(original_name):
            self._define(name, definition)
        else:  # there is no definition to copy, so the new name expands to the original
            self._define(name, Macro(signature="", body=original, default=[]))

    def _try_setting_switch(self, name: str) -> bool:
        r"""Set a switch if the macro is one such as \drafttrue, and return whether it is."""
        setter = _SWITCH_SETTER.fullmatch(name)
        if setter is None:
            return False
        switch = "if" + setter["stem"]
        if switch not in self._switches:
            return False
        self._switches[switch] = setter["value"] == "true"
        return True

    def _starts_condition(self, token: LatexToken) -> bool:
        r"""Return whether the token that was just taken starts a condition that a \fi will end.

        No \fi ends the arrow \iff, or a macro with arguments in braces, such as \ifthenelse.
        """
        if token.kind != "macro" or not token.value.startswith("if") or token.value == "iff":
            return False
        if token.value in self._switches:  # a switch has no arguments, even if a group follows
            return True
        has_arguments = self._stream.peek_text() == "{"
        return not has_arguments

    def _read_if(self, token: LatexToken) -> None:
        r"""Act on an \if, according to what is known of its condition.

        If it is false, the first branch is skipped now. If it is true, the \else branch is skipped
        later. If its value is unknown, both branches are read.
        """
        switch_value = self._switches.get(token.value)  # None if the condition is no switch
        if self._comments_out(token):
            skipped = self._skip_first_branch(token)
            self._stream.forget_markers(skipped)  # so that `fill` leaves them alone
        elif switch_value is False:
            # These markers are still filled, since the author may turn the switch on.
            self._skip_first_branch(token)
        elif switch_value is True:
            self._open_conditions.append(_AtElse.SKIP_TO_FI)
        else:
            self._open_conditions.append(_AtElse.READ_ON)

    def _comments_out(self, token: LatexToken) -> bool:
        r"""Return whether this is \iffalse or \if0, with which authors comment a passage out."""
        is_if_zero = token.value == "if" and self._stream.peek_text().startswith("0")
        return is_if_zero or token.value == "iffalse"

    def _skip_first_branch(self, opening: LatexToken) -> list[LatexToken]:
        r"""Take and return the first branch of an \if. Its \else branch, if any, is read next."""
        skipped = self._skip_branch(opening)
        if skipped[-1].is_macro("else"):
            self._open_conditions.append(_AtElse.READ_ON)  # the condition still waits for its \fi
        return skipped

    def _read_else(self, token: LatexToken) -> None:
        r"""Skip to the \fi if the open condition is known to be true."""
        if self._open_conditions and self._open_conditions[-1] is _AtElse.SKIP_TO_FI:
            self._open_conditions.pop()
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
            if self._starts_condition(token):
                inner_conditions += 1
            elif token.is_macro("fi"):
                inner_conditions -= 1
        raise ClaimError(
            f"{opening.place}: This \\{opening.value} has no \\fi. Add one where its branch ends."
        )


def _signature_of(argument_count: str, has_default: bool) -> str:
    r"""Return the signature of a \newcommand: a count of "2" gives "mm", or "om" with a default.

    LaTeX allows at most nine arguments. A count that is empty or not one digit is taken as zero.
    """
    is_one_digit = len(argument_count) == 1 and argument_count.isdecimal()
    signature = "m" * int(argument_count) if is_one_digit else ""
    if has_default:  # a default makes the first argument optional
        return "o" + signature[1:]
    return signature


@cache
def _built_in_macro(name: str) -> Macro:
    """Return an entry of `BUILT_IN_MACROS`, with its body cut into tokens."""
    signature, body = BUILT_IN_MACROS[name]
    return Macro(signature, tokenize(body, Path()), default=[])
