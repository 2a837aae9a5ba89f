r"""The author's own macros and switches, and the branches of \if that they select."""

import re

from pytest_claims.errors import ClaimError
from pytest_claims.texts.latex_macros import BUILT_IN
from pytest_claims.texts.latex_stream import Macro, TokenStream, built_in
from pytest_claims.texts.latex_tokens import Token, spelled


class Definitions:
    """Follows the definitions and conditions in a stream. `macros` are the author's."""

    def __init__(self, stream: TokenStream) -> None:
        self._stream = stream
        self.macros: dict[str, Macro] = {}
        self._switches = {"iffalse": False, "iftrue": True}
        self._conditions: list[bool] = []  # for each open \if: whether to skip from its \else

    def meaning(self, name: str) -> Macro | None:
        return self.macros.get(name) or (built_in(*BUILT_IN[name]) if name in BUILT_IN else None)

    def follow(self, token: Token) -> bool:
        """Acts on a macro that is defined, defines another or branches. False for any other."""
        name = token.value
        if name in ("newcommand", "renewcommand", "providecommand", "DeclareRobustCommand"):
            self._new_command(name)
        elif name in ("def", "gdef", "edef", "xdef"):
            self._def()
        elif name == "let":
            self._let()
        elif name == "newif":
            self._switches[spelled(self._stream.mandatory())] = False
        elif (turn := re.fullmatch("(.+)(true|false)", name)) and f"if{turn[1]}" in self._switches:
            self._switches[f"if{turn[1]}"] = turn[2] == "true"
        elif macro := self.meaning(name):
            self._stream.expand(token, macro)
        elif self._is_condition(token):
            self._begin_branch(token)
        elif name in ("else", "fi"):
            self._end_branch(token)
        else:
            return False
        return True

    def _define(self, name: str, macro: Macro) -> None:
        if "@" not in spelled(macro.body):  # or it uses LaTeX's internals, which show no text
            self.macros[name] = macro

    def _new_command(self, command: str) -> None:
        _, name, count, default, body = self._stream.arguments("*moom")
        number = spelled(count or [])
        signature = "m" * int(number) if re.fullmatch(r"\d", number) else ""
        signature = signature if default is None else f"o{signature[1:]}"
        if command != "providecommand" or not self.meaning(spelled(name or [])):
            self._define(spelled(name or []), Macro(signature, body or [], default or []))

    def _def(self) -> None:
        name, parameters = spelled(self._stream.mandatory()), []
        while (token := self._stream.next()) and token.kind != "{":
            parameters.append(token)
        body = self._stream.until("}")
        if re.fullmatch(r"(#\d)*", written := spelled(parameters)):  # others need TeX's matching
            self._define(name, Macro("m" * written.count("#"), body, []))

    def _let(self) -> None:
        name, other = spelled(self._stream.mandatory()), self._stream.mandatory()
        other = self._stream.mandatory() if spelled(other) == "=" else other
        if spelled(other) in self._switches:
            self._switches[name] = self._switches[spelled(other)]
        else:
            self._define(name, self.meaning(spelled(other)) or Macro("", other, []))

    def _is_condition(self, token: Token) -> bool:
        r"""Whether a \fi ends it. None ends \iff, or a macro with arguments such as \ifthenelse."""
        if token.kind != "macro" or not token.value.startswith("if") or token.value == "iff":
            return False
        return token.value in self._switches or self._stream.upcoming() != "{"

    def _begin_branch(self, token: Token) -> None:
        """Both branches are read of a condition that only TeX could evaluate."""
        is_zero = token.value == "if" and self._stream.upcoming().startswith("0")
        is_never = is_zero or token.value == "iffalse"
        value = False if is_never else self._switches.get(token.value)
        skipped = self._skip_branch(token) if value is False else []
        if is_never:  # markers behind an author's switch stay, for the day when it is turned
            self._stream.forget_markers(skipped)
        if not skipped or skipped[-1].value == "else":
            self._conditions.append(value is True)

    def _end_branch(self, token: Token) -> None:
        if self._conditions and (token.value == "fi" or self._conditions[-1]):
            self._conditions.pop()
            if token.value == "else":
                self._skip_branch(token)

    def _skip_branch(self, start: Token) -> list[Token]:
        skipped, depth = [], 0
        while token := self._stream.next():
            skipped.append(token)
            if token.kind == "macro" and not depth and token.value in ("else", "fi"):
                return skipped
            depth += self._is_condition(token) - (token[:2] == ("macro", "fi"))
        raise ClaimError(f"{start.place}: this \\{start.value} has no \\fi.")
