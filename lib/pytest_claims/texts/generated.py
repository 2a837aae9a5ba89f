"""Finding a phrase that runs across generated text, such as a reference or a computed value.

Some of a page's words are not in its file. They are generated when the book is built:

    the file    As @fig-loss shows, all `r nrow(runs)` runs have `r index("converged")`.
    the page    As Figure 2.1 shows, all 30 runs have converged.

The wording has nothing in their place. To find a phrase that was typed from the page, each piece of
generated text is given a *stand-in*. That is a placeholder character, or else a string from its
code, such as "converged". In the phrase, whatever looks generated is replaced by the placeholder.

A phrase with some such replacements is a *variant*. The *text with stand-ins* is longer than the
wording, so a position that is found in it has to be converted back.

Nothing checks the "2.1" and the "30". A placeholder never stands for ordinary words, since a
phrase that has been edited out of the text would then still be found somewhere.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, islice, product
from typing import NamedTuple

from pytest_claims.texts.document import BlockTag, GeneratedText, TextBlock, wording_of_part
from pytest_claims.texts.phrases import Span, occurrences, with_plain_quotes

_PLACEHOLDER = "\N{OBJECT REPLACEMENT CHARACTER}"

_LOOKS_GENERATED = re.compile(
    r"""
      # A numbered thing, such as "Figure 2.1" or "Eq. (3)".
      \b (?P<label> (?i: fig(?:ure)? | table | sec(?:tion)? | chapter | appendix | eq(?:uation)?
                       | listing | theorem | lemma | definition | example | exercise | algorithm )
                    s? \.? [ ] )
      (?: \( \d+ (?:\.\d+)* \) | \d+ (?:\.\d+)* [a-z]? \b | [A-Z] (?:\.\d+)* \b )
      # Authors with a year, such as "Smith et al. (2020)" or "(Smith and Lee, 2020)".
    | \b [A-Z][\w-]+ (?: [ ]et[ ]al\. | [ ](?:and|&)[ ][A-Z][\w-]+ )? [ ] \( \d{4}[a-z]? \)
    | \( [A-Z][^()]* \d{4}[a-z]? \)
      # The number of a source or of an equation, such as "[3, 12]" or "(2.1)".
    | \[ \d[\d, -]* \] | \( \d+ (?:\.\d+)* \)
      # Any other number.
    | (?P<number> (?<![\w.,]) -? \d+ (?: [.,]\d+ )* %? (?!\w) )
    """,
    re.VERBOSE,
)
_LETTER = re.compile(r"[^\W\d]")

# Each part of a phrase that looks generated at least doubles the searches, so only these are tried.
_MAX_GENERATED_PARTS = 5


class _StandIn(NamedTuple):
    """Where one stand-in lies, both in the text with stand-ins and in the wording."""

    start: int  # in the text with stand-ins
    end: int  # likewise
    position_in_wording: int  # a single position, since the wording has nothing in its place


class WordingWithStandIns:
    """The wording of a text, with a stand-in inserted for each piece of generated text.

    Every stand-in is the placeholder, unless `prefers_strings_in_code` is true. Then code that has
    a string, such as `r index("converged")`, gets that string instead: "converged".
    """

    def __init__(self, blocks: Iterable[TextBlock], *, prefers_strings_in_code: bool) -> None:
        """Build the text with stand-ins, and note where each stand-in lies."""
        # Positions are converted from the last stand-in before them, so start with an empty one.
        self._stand_ins = [_StandIn(start=0, end=0, position_in_wording=0)]
        text = StringIO()
        length_of_wording = 0
        for piece in _wording_and_generated_text(blocks):
            if isinstance(piece, GeneratedText):
                start = text.tell()
                text.write(_stand_in_for(piece, prefers_strings_in_code))
                end = text.tell()
                self._stand_ins.append(_StandIn(start, end, position_in_wording=length_of_wording))
            else:
                text.write(piece)
                length_of_wording += len(piece)
        self._text = with_plain_quotes(text.getvalue())

    def find_all(self, phrase: str) -> list[Span]:
        """Find a phrase in the text with stand-ins, and return where it stands in the wording.

        The phrase's variants are tried in turn, and the first that is found gives all the spans. A
        match of nothing but stand-ins does not count, since it has no words that could be marked.
        """
        for variant in _variants_with_placeholders(phrase):
            found = occurrences(variant, self._text)
            spans = [span for span in found if self._has_letter_outside_stand_ins(span)]
            if spans:
                return [self._span_in_wording(span) for span in spans]
        return []

    def _has_letter_outside_stand_ins(self, span: Span) -> bool:
        """Return whether a span of the text with stand-ins has a letter of the wording itself."""
        letters = _LETTER.finditer(self._text, *span)
        return any(not self._is_in_stand_in(letter.start()) for letter in letters)

    def _is_in_stand_in(self, position: int) -> bool:
        return position < self._last_stand_in_up_to(position).end

    def _span_in_wording(self, span: Span) -> Span:
        start, end = span
        return self._position_in_wording(start), self._position_in_wording(end)

    def _position_in_wording(self, position: int) -> int:
        """Convert a position in the text with stand-ins to a position in the wording."""
        stand_in = self._last_stand_in_up_to(position)
        characters_after_it = max(position - stand_in.end, 0)  # 0 within the stand-in
        return stand_in.position_in_wording + characters_after_it

    def _last_stand_in_up_to(self, position: int) -> _StandIn:
        """Return the last stand-in that starts at or before a position in this text."""
        count = bisect_right(self._stand_ins, position, key=lambda stand_in: stand_in.start)
        return self._stand_ins[count - 1]


def _wording_and_generated_text(blocks: Iterable[TextBlock]) -> Iterator[str | GeneratedText]:
    """Yield the content of the blocks in order: a string for wording, or else a `GeneratedText`.

    "As @fig-loss shows" gives "As ", a `GeneratedText`, and " shows".
    """
    previous = None
    for part in chain.from_iterable(blocks):
        generated = None if isinstance(part, BlockTag) else part.style.generated
        if generated is None:
            yield wording_of_part(part)
        elif generated is not previous:  # one that spans several parts is yielded only once
            yield generated
        previous = generated


def _stand_in_for(generated: GeneratedText, prefers_strings_in_code: bool) -> str:
    """Return the string in the generated text's code if that is preferred, or the placeholder."""
    if prefers_strings_in_code and generated.string_in_code:
        return generated.string_in_code
    return _PLACEHOLDER


def _variants_with_placeholders(phrase: str) -> Iterator[str]:
    """Yield the phrase as typed, and then with placeholders for what looks generated in it.

    Every combination is tried. If ? is the placeholder, the phrase "in Table 2" gives "in Table 2",
    "in Table ?" and "in ?".
    """
    phrase = " ".join(phrase.split())
    alternatives_by_piece = []  # such as ["in "], ["Table 2", "Table ?", "?"], [""]
    copied_up_to = 0
    for match in islice(_LOOKS_GENERATED.finditer(phrase), _MAX_GENERATED_PARTS):
        alternatives_by_piece.append([phrase[copied_up_to : match.start()]])
        alternatives_by_piece.append(_alternatives_for(match))
        copied_up_to = match.end()
    alternatives_by_piece.append([phrase[copied_up_to:]])
    return map("".join, product(*alternatives_by_piece))


def _alternatives_for(match: re.Match[str]) -> list[str]:
    """Return what the file may have where a phrase has something that looks generated.

    `match` is of `_LOOKS_GENERATED`. If ? is the placeholder, "30%" gives "30%", "?%" and "?".
    """
    as_typed = match.group()
    if match["label"]:
        # For "Table 2", "Table \ref{a}" generates the number, and "@tbl-a" generates both words.
        return [as_typed, match["label"] + _PLACEHOLDER, _PLACEHOLDER]
    if not match["number"]:  # a reference such as "Smith (2020)" or "[3]"
        return [as_typed, _PLACEHOLDER]
    if not _has_words_on_both_sides(match):
        # A number at either end must be in the file, or "better by 5" finds "better by \cite{a}".
        return [as_typed]
    if as_typed.endswith("%"):  # the sign may be computed with the number, or be written after it
        return [as_typed, _PLACEHOLDER + "%", _PLACEHOLDER]
    return [as_typed, _PLACEHOLDER]


def _has_words_on_both_sides(match: re.Match[str]) -> bool:
    before = match.string[: match.start()]
    after = match.string[match.end() :]
    return bool(_LETTER.search(before) and _LETTER.search(after))
