r"""The LaTeX tokens that are still to be read, into which macros and included files expand.

As in TeX, a macro is expanded by putting its body at the front of the stream, and a file is
included in the same way. A "macro_end" or a "file_end" token is put behind it. When the reading
passes that, the stream knows that the macro or the file has ended. That is how it notices
recursion.

A *signature* describes a macro's arguments, with a letter for each: * for an optional star, o for
an [optional] argument and m for a {mandatory} one. That of \section*[short]{long} is "*om".
An O is an optional argument that may have several paragraphs.
"""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import FileLine, Marker
from pytest_claims.texts.latex.tokens import LatexToken, TokenKind

# All macros together may expand to a fixed number of tokens, and to some more for each token of the
# files. Both numbers are judgements. They are meant to leave room for any real paper, and to stop
# soon when macros double each other.
_BASE_EXPANSION_ALLOWANCE = 200_000
_EXPANSION_ALLOWANCE_PER_TOKEN = 20

# How deeply a macro may be expanded within itself. The condition that ends a loop in TeX is usually
# one that this reader can't evaluate, so the loop is ended here.
_MAX_RECURSION = 5


class Macro(NamedTuple):
    """The definition of a macro."""

    signature: str
    body: list[LatexToken]  # with #1, #2, ... where the arguments go
    default: list[LatexToken]  # the value of an optional argument that is left out


class TokenStream:
    """The tokens that are still to be read, from all the files and macros that are open."""

    def __init__(self) -> None:
        # The markers of all included files, each with the name of its macro.
        self.markers: dict[Marker, str] = {}
        self._stack: list[LatexToken] = []  # the next token is the last
        self._expansion_allowance = _BASE_EXPANSION_ALLOWANCE
        # How many expansions of each macro have not ended, by the macro's name.
        self._open_macros: Counter[str] = Counter()
        self.open_files: list[Path] = []  # the resolved paths of those not ended, innermost last

    def peek(self) -> LatexToken | None:
        """Return the next token without taking it, or None at the end of the stream.

        The "macro_end" and "file_end" tokens are the stream's own, and are never returned. Any that
        come first are removed here, so their macros and files count as ended from now on.
        """
        while self._stack and self._stack[-1].kind in ("macro_end", "file_end"):
            self._pop_and_note_any_end()
        return self._stack[-1] if self._stack else None

    def take(self) -> LatexToken | None:
        """Remove and return the next token, or return None at the end of the stream."""
        return self._stack.pop() if self.peek() else None

    def _pop_and_note_any_end(self) -> LatexToken:
        """Remove and return the top of the stack, even if it is a "macro_end" or a "file_end".

        In those two cases, the macro or the file stops counting as open.
        """
        token = self._stack.pop()
        if token.kind == "macro_end":
            self._open_macros[token.value] -= 1
        elif token.kind == "file_end":
            self.open_files.pop()
        return token

    def peek_text(self) -> str:
        """Return the next token as the author wrote it, or "" at the end of the stream."""
        token = self.peek()
        if token is None:
            return ""
        return "\\" + token.value if token.kind == "macro" else token.value

    def push(self, tokens: list[LatexToken]) -> None:
        """Put tokens at the front of the stream, so that they are read next."""
        self._stack.extend(reversed(tokens))

    def push_file(self, tokens: list[LatexToken], path: Path) -> None:
        """Put the tokens of a file at the front of the stream, and note its markers.

        The file counts as open from here on, and its size raises the limit on expanding macros.
        """
        self._expansion_allowance += _EXPANSION_ALLOWANCE_PER_TOKEN * len(tokens)
        self.open_files.append(path.resolve())
        self.markers |= {token.marker: token.value for token in tokens if token.marker}
        self.push([*tokens, LatexToken("file_end", "", FileLine(path, 1))])

    def skip_rest_of_file(self, path: Path) -> None:
        """Drop the remaining tokens of a file, and the markers among them, if it is still open."""
        file = path.resolve()
        while file in self.open_files:  # popping its "file_end" takes the file off that list
            skipped = self._pop_and_note_any_end()
            self.forget_markers([skipped])

    def forget_markers(self, tokens: list[LatexToken]) -> None:
        """Remove the markers among these skipped tokens, so that `fill` leaves them alone."""
        for token in tokens:
            if token.marker:
                self.markers.pop(token.marker, None)

    def expand(self, call: LatexToken, macro: Macro) -> None:
        r"""Take a macro's arguments from the stream, and put its body there with them filled in.

        `call` is the macro's token, which has just been taken. If \twice has the body "#1 #1", a
        stream that goes on with "{no}" then goes on with "no no".

        Raise a ClaimError if all the macros together have expanded to too many tokens.
        """
        name = call.value
        if self._open_macros[name] >= _MAX_RECURSION:
            return  # the macro keeps calling itself, and this ends the loop
        self._open_macros[name] += 1  # until the reading passes the "macro_end" pushed below
        arguments = self._take_arguments_or_defaults(macro)
        expansion = _substitute_arguments(macro.body, arguments, call.place)
        self._spend_allowance(len(expansion), call)
        self.push([*expansion, LatexToken("macro_end", name, call.place)])

    def _take_arguments_or_defaults(self, macro: Macro) -> list[list[LatexToken]]:
        """Take a macro's arguments, with its default in place of any that is left out."""
        arguments = self.take_arguments(macro.signature)
        return [macro.default if argument is None else argument for argument in arguments]

    def _spend_allowance(self, token_count: int, call: LatexToken) -> None:
        """Count an expansion towards the limit for all macros, and raise a ClaimError beyond it."""
        if token_count > self._expansion_allowance:
            raise ClaimError(
                f"{call.place}: \\{call.value} expands beyond the limit for macros. Look for "
                "macros that call each other over and over."
            )
        self._expansion_allowance -= token_count

    def take_arguments(self, signature: str) -> list[list[LatexToken] | None]:
        """Take an argument for each letter of the signature. One that is left out gives None."""
        take_by_letter = {
            "m": self.take_mandatory,
            "o": self._take_optional,
            "O": self._take_long_optional,
            "*": self._take_star,
        }
        return [take_by_letter[letter]() for letter in signature]

    def take_mandatory(self) -> list[LatexToken]:
        """Take a mandatory argument: the inside of a {group}, or else one macro or one letter.

        The argument is empty if the enclosing group or the paragraph ends first.
        """
        self._skip_space()
        token = self.peek()
        if token is None or token.kind in ("}", "paragraph"):
            return []
        self.take()
        if token.kind == "{":
            return self.take_rest_of_group()
        if token.kind == "text":
            return [self._split_off_first_character(token)]
        return [token]

    def _split_off_first_character(self, token: LatexToken) -> LatexToken:
        r"""Return a text token's first visible character as a token, and put the rest back.

        The first argument in \frac12 is "1", although "12" is one token.
        """
        text = token.value.lstrip()
        if len(text) <= 1:  # there is no rest to put back
            return token
        self.push([token._replace(value=text[1:])])
        return token._replace(value=text[0])

    def take_through_opening_brace(self) -> list[LatexToken]:
        """Take all tokens up to and including the next "{", and return those before the "{".

        If the stream goes on with "#1#2{body}", this returns "#1#2" and leaves "body}".
        """
        taken = []
        while token := self.take():
            if token.kind == "{":
                break
            taken.append(token)
        return taken

    def take_rest_of_group(self) -> list[LatexToken]:
        """Take and return the tokens before the "}" that ends the current group, and drop that."""
        taken = []
        open_groups = 1
        while token := self.take():
            if token.kind == "{":
                open_groups += 1
            elif token.kind == "}":
                open_groups -= 1
            if open_groups == 0:
                break
            taken.append(token)
        return taken

    def skip_text(self, pattern: re.Pattern[str]) -> None:
        """Drop the text that comes next, as far as it matches the pattern."""
        token = self.peek()
        if token is None or token.kind != "text":
            return
        match = pattern.match(token.value)
        if match:
            self.take()
            rest = token.value[match.end() :]
            if rest:
                self.push([token._replace(value=rest)])

    def _take_optional(self) -> list[LatexToken] | None:
        """Take the inside of an [optional] argument, or return None if none follows."""
        return self._take_in_brackets(stop_kinds=("}", "paragraph"))

    def _take_long_optional(self) -> list[LatexToken] | None:
        """Take the inside of an [optional] argument that may have several paragraphs, if any."""
        return self._take_in_brackets(stop_kinds=("}",))

    def _take_in_brackets(self, stop_kinds: tuple[TokenKind, ...]) -> list[LatexToken] | None:
        """Take the tokens between "[" and "]", or return None if no "[" comes next.

        A "[" may be plain text that is never closed. So a token of one of the `stop_kinds` also
        ends the search: it stays in the stream, and the tokens before it are returned.
        """
        if not self._skip_symbol("["):
            return None
        taken = []
        while token := self.peek():
            if token.kind in stop_kinds:
                break
            self.take()
            if token.is_symbol("]"):
                break
            taken.append(token)
            if token.kind == "{":  # an inner group is taken whole, so a "]" in it ends nothing
                taken += self.take_rest_of_group()
                taken.append(LatexToken("}", "}", token.place))  # which that method has dropped
        return taken

    def _take_star(self) -> list[LatexToken] | None:
        r"""Take the star in \section*, or return None if no star follows.

        A star that is there gives an empty list, since it has no text to show.
        """
        return [] if self._skip_symbol("*") else None

    def _skip_symbol(self, symbol: str) -> bool:
        """Drop the next token if it is this symbol, and return whether it was."""
        token = self.peek()
        if token is None or not token.is_symbol(symbol):
            return False
        self.take()
        return True

    def _skip_space(self) -> None:
        while token := self.peek():
            if token.kind != "text" or token.value.strip():
                return
            self.take()


def _substitute_arguments(
    body: list[LatexToken], arguments: list[list[LatexToken]], call_place: FileLine
) -> list[LatexToken]:
    """Return a macro's body with the arguments in place of #1, #2 and so on.

    The body "#1 and #2", with the arguments "a" and "b", gives "a and b". The body's own tokens get
    `call_place` as their place, since that is where a reader sees them.
    """
    arguments_by_parameter = {f"#{n}": argument for n, argument in enumerate(arguments, start=1)}
    expansion: list[LatexToken] = []
    for token in body:
        if token.kind == "parameter" and token.value in arguments_by_parameter:
            expansion += arguments_by_parameter[token.value]
        elif token.kind == "parameter":
            # The body may define another macro, whose parameters it writes as ##1, ##2 and so on.
            # As in TeX, they now become #1 and #2.
            expansion.append(token._replace(value=token.value.replace("##", "#", 1)))
        else:
            expansion.append(token._replace(place=call_place))
    return expansion
