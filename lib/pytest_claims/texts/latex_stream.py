"""The tokens that are still to be read, into which macros and included files expand."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import Marker, Place
from pytest_claims.texts.latex_tokens import Token, tokenize

# Macros may expand to this many tokens, and this many more for each token of the files.
_MAX_EXPANSION, _MAX_EXPANSION_PER_TOKEN = 200_000, 20
# Conditions that need TeX are not evaluated, so a loop is ended here.
_MAX_RECURSION = 5


class Macro(NamedTuple):
    """A definition. `default` is the value of an optional argument that is left out."""

    signature: str
    body: list[Token]
    default: list[Token]


@cache
def built_in(signature: str, body: str) -> Macro:
    return Macro(signature, tokenize(body, Path()), [])


class TokenStream:
    """`markers` has those of all its files, each with the name of its macro."""

    def __init__(self) -> None:
        self._stack: list[Token] = []  # the next token is the last
        self._room = _MAX_EXPANSION
        self._expanding = Counter[str]()  # the macros and files whose tokens are being read
        self._files: set[Path] = set()
        self.markers: dict[Marker, str] = {}

    def peek(self) -> Token | None:
        while self._stack and self._stack[-1].kind == "end":
            self._expanding[self._stack.pop().value] -= 1
        return self._stack[-1] if self._stack else None

    def next(self) -> Token | None:
        return self._stack.pop() if self.peek() else None

    def upcoming(self) -> str:
        """The next token as it is written."""
        token = self.peek()
        return "\\" * (token.kind == "macro") + token.value if token else ""

    def push(self, tokens: list[Token]) -> None:
        self._stack += reversed(tokens)

    def include(self, tokens: list[Token], place: Place) -> None:
        self._room += _MAX_EXPANSION_PER_TOKEN * len(tokens)
        self._files.add(file := place.path.resolve())
        self._expanding[str(file)] += 1
        self.markers |= {token.marker: token.value for token in tokens if token.marker}
        self.push([*tokens, Token("end", str(file), place)])

    def open_files(self) -> set[Path]:
        self._files = {file for file in self._files if self._expanding[str(file)]}
        return set(self._files)

    def expand(self, call: Token, macro: Macro) -> None:
        if self._expanding[call.value] >= _MAX_RECURSION:
            return
        self._expanding[call.value] += 1
        arguments = [macro.default if a is None else a for a in self.arguments(macro.signature)]
        expanded: list[Token] = []
        is_number = False
        for token in macro.body:
            if is_number and token.value[:1] in list("123456789"[: len(arguments)]):
                expanded[-1:] = arguments[int(token.value[0]) - 1]
                token = token._replace(value=token.value[1:])
            is_number = (token.kind, token.value) == ("symbol", "#")
            expanded += [token._replace(place=call.place)] * bool(token.value)
        if (room := self._room - len(expanded)) < 0:
            raise ClaimError(f"{call.place}: \\{call.value} expands beyond the limit for macros.")
        self._room = room
        self.push([*expanded, Token("end", call.value, call.place)])

    def skip_rest_of(self, path: Path) -> None:
        end = "end", str(path.resolve())
        while self._stack and self._stack[-1][:2] != end:
            token = self._stack.pop()
            self._expanding.subtract([token.value] * (token.kind == "end"))
            self.forget_markers([token])

    def forget_markers(self, tokens: list[Token]) -> None:
        for token in tokens:
            if token.marker:
                self.markers.pop(token.marker, None)

    def arguments(self, signature: str) -> list[list[Token] | None]:
        return [self.mandatory() if kind == "m" else self._optional(kind) for kind in signature]

    def mandatory(self) -> list[Token]:
        """The inside of a group, or else one macro or letter."""
        self._skip_space()
        if (token := self.peek()) is None or token.kind in ("}", "paragraph"):
            return []
        self.next()
        if token.kind == "{":
            return self.until("}")
        if token.kind == "text" and (text := token.value.lstrip())[1:]:
            self.push([token._replace(value=text[1:])])
            return [token._replace(value=text[0])]
        return [token]

    def until(self, closing: str) -> list[Token]:
        """Up to this brace or bracket, outside any group."""
        taken, depth = [], 0
        while token := self.next():
            if not depth and token.value == closing and token.kind in ("}", "symbol"):
                break
            depth += (token.kind == "{") - (token.kind == "}")
            if depth < 0 or (closing == "]" and token.kind == "paragraph"):  # it was no argument
                self.push([token])
                break
            taken.append(token)
        return taken

    def _optional(self, kind: str) -> list[Token] | None:
        token = self.peek()
        if token is None or token[:2] != ("symbol", "*" if kind == "*" else "["):
            return None
        self.next()
        return [] if kind == "*" else self.until("]")

    def _skip_space(self) -> None:
        while (token := self.peek()) and token.kind == "text" and not token.value.strip():
            self.next()
