r"""The author's own LaTeX macros: storing their definitions, and expanding them.

A *switch* is a yes or no that the author declares with \newif. `conditions.py` keeps those.

A signature such as "*om" lists a macro's arguments: a star, an [optional] and a {mandatory} one.
The *stream* holds the tokens that are still to be read, and `joined_text` joins tokens into a
string, in which a macro's name has no backslash.
"""

import re
from functools import cache
from pathlib import Path

from pytest_claims.texts.latex.conditions import Conditions
from pytest_claims.texts.latex.known import BUILT_IN_MACROS
from pytest_claims.texts.latex.stream import Macro, TokenStream
from pytest_claims.texts.latex.tokens import LatexToken, joined_text, tokenize

_NEW_COMMANDS = ("newcommand", "renewcommand", "providecommand", "DeclareRobustCommand")
_DEFS = ("def", "gdef", "edef", "xdef")
_DEFINING_MACROS = (*_NEW_COMMANDS, *_DEFS, "let", "newif")

# The parameters of a \def that has no delimiters between them, such as "#1#2".
_PLAIN_PARAMETERS = re.compile(r"(#\d)*")


class Definitions:
    r"""Handles the macros that define others, the macros so defined, and conditions such as \if.

    For \newcommand{\ours}{FastNet} it stores the definition. For a later \ours it puts "FastNet"
    into the stream. Conditions are passed on to `Conditions`.
    """

    def __init__(self, stream: TokenStream) -> None:
        self.authors_macros: dict[str, Macro] = {}
        self._stream = stream
        self._conditions = Conditions(stream)

    def knows(self, macro: LatexToken) -> bool:
        r"""Return whether `read` can handle the macro, as it can \def, a defined macro, or \if."""
        if macro.value in _DEFINING_MACROS or self._look_up(macro.value):
            return True
        return self._conditions.knows(macro)

    def read(self, macro: LatexToken) -> None:
        """Act on a macro that this class `knows`, which has just been taken from the stream."""
        name = macro.value
        definition = self._look_up(name)
        if name in _NEW_COMMANDS:
            self._read_new_command(name)
        elif name in _DEFS:
            self._read_def()
        elif name == "let":
            self._read_let()
        elif name == "newif":
            self._read_newif()
        elif definition:
            self._stream.expand(macro, definition)
        else:
            self._conditions.read(macro)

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
        return joined_text(tokens)

    def _look_up(self, name: str) -> Macro | None:
        """Return the author's definition of a macro, or else the built-in one, or else None."""
        if name in self.authors_macros:
            return self.authors_macros[name]
        return _built_in_macro(name) if name in BUILT_IN_MACROS else None

    def _define(self, name: str, macro: Macro) -> None:
        r"""Store a definition, unless its body uses LaTeX's internal macros, whose names have an @.

        Those can't be expanded here, so the name keeps its earlier meaning. If the author restyles
        \section with \@startsection, for example, \section still gives a heading.
        """
        if "@" not in joined_text(macro.body):
            self.authors_macros[name] = macro

    def _take_macro_name(self) -> str:
        """Take the next argument as the name of a macro."""
        return joined_text(self._stream.take_mandatory())

    def _read_newif(self) -> None:
        r"""Read the rest of \newif\ifdraft, which declares a switch that starts out false."""
        name = self._take_macro_name()
        self._conditions.switches[name] = False

    def _read_new_command(self, command: str) -> None:
        r"""Read the rest of \newcommand{\name}[count][default]{body}, or of a command like it."""
        self._stream.take_arguments("*")  # a star makes no difference to the text
        name = self._take_macro_name()
        count_tokens, default = self._stream.take_arguments("oo")  # each is None if left out
        body = self._stream.take_mandatory()
        if command == "providecommand" and self._look_up(name):  # it never overrides a definition
            return
        signature = _signature_of(joined_text(count_tokens or []), has_default=default is not None)
        self._define(name, Macro(signature, body, default or []))

    def _read_def(self) -> None:
        r"""Read the rest of \def\name#1#2{body}, and store the definition.

        It is not stored if the parameters have delimiters, as in \def\pair(#1,#2){body}, since no
        signature can describe those.
        """
        name = self._take_macro_name()
        parameters = joined_text(self._stream.take_through_opening_brace())
        body = self._stream.take_rest_of_group()
        if _PLAIN_PARAMETERS.fullmatch(parameters):
            signature = "m" * parameters.count("#")
            self._define(name, Macro(signature, body, default=[]))

    def _read_let(self) -> None:
        r"""Read the rest of \let\name=\original, which copies a switch or a macro."""
        name = self._take_macro_name()
        original = self._stream.take_mandatory()
        if joined_text(original) == "=":  # the sign is optional
            original = self._stream.take_mandatory()
        original_name = joined_text(original)
        switches = self._conditions.switches
        if original_name in switches:
            switches[name] = switches[original_name]
            return
        definition = self._look_up(original_name)
        if definition is None:
            # There is no definition to copy, so let the new name expand to the original macro.
            definition = Macro(signature="", body=original, default=[])
        self._define(name, definition)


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
