"""What counts as an occurrence of a cited phrase in a text.

An author types a phrase as it reads on the page, and the file may spell it differently. So line
breaks, the kind of quotes or dashes, and the spaces around a sign such as = don't matter. But only
whole words and whole numbers match: "3 points" must not be found once the text says "13 points" or
"-3 points".

A phrase is matched one *unit* at a time. A unit is a dash ("--"), an ellipsis ("..."), or any other
character but a space. A *sign* is a character such as = or %, around which spaces don't matter.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

# The start of a passage and the position after its end, as for a slice.
Span = tuple[int, int]

# Straight quotes, the backtick, curly and low quotes, and guillemets.
_QUOTES = "'\"`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u2039\u203a"
_QUOTES_TO_APOSTROPHES = str.maketrans(dict.fromkeys(_QUOTES, "'"))

# Hyphens, the en and em dashes, and the minus sign. A file may spell a dash as "--" or "---".
_DASH = "[-\u2010\u2011\u2013\u2014\u2212]{1,3}"
_ELLIPSIS = r"(?:\.\.\.|\N{HORIZONTAL ELLIPSIS})"
# Each of these patterns has all the spellings of one thing. Epsilon, phi and mu have two forms.
_ALIKE = (_DASH, _ELLIPSIS, "[\u03b5\u03f5]", "[\u03c6\u03d5]", "[\u03bc\u00b5]")
# One unit of a phrase, with the space before it if there is one.
_UNIT_AFTER_SPACE = re.compile(rf"(?P<space> ?)(?P<unit>{_DASH}|{_ELLIPSIS}|.)")

# A sign is a character around which spaces are a matter of typesetting. These are Unicode's
# categories of mathematical symbols, other symbols, dashes, and opening and closing brackets.
_SIGN_CATEGORIES = ("Sm", "So", "Pd", "Ps", "Pe")
_OTHER_SIGNS = "%/^,;:\N{MIDDLE DOT}"

# The text before a match joins it to a longer word if it ends in a letter or a digit, or in one
# with a hyphen or an apostrophe: "zero" in "non-zero". The text after a match does so likewise.
_JOINS_WORD_BEFORE = re.compile(r"(\w|\w[-'])\Z")
_JOINS_WORD_AFTER = re.compile(r"\w|[-']\w")
# A digit is also joined by a decimal point, a comma or a minus sign: "5" in "2.5", "5,000" or "-5".
_JOINS_NUMBER_BEFORE = re.compile(r"(\w|\w[-']|\d[.,]|[-\N{MINUS SIGN}\N{EN DASH}.])\Z")
_JOINS_NUMBER_AFTER = re.compile(r"\w|[-']\w|[.,]\d")
_LONGEST_JOIN = 2  # characters that any of these four patterns can match


def with_plain_quotes(text: str) -> str:
    """Replace each quote of any kind with an apostrophe. All positions stay the same."""
    return text.translate(_QUOTES_TO_APOSTROPHES)


def collapse_spaces_and_quotes(text: str) -> str:
    """Strip the text, and reduce consecutive spaces to one and consecutive apostrophes to one.

    TeX writes a double quote as two apostrophes, and that must equal one quote.
    """
    single_spaced = " ".join(text.split())
    return re.sub("'+", "'", single_spaced)


def occurrences(phrase: str, text: str) -> Iterator[Span]:
    """Yield each span in which the phrase stands as whole words, from the start of the text on.

    The text must have been through `with_plain_quotes`.
    """
    phrase = unicodedata.normalize("NFC", phrase)  # as the text of a document is
    phrase = collapse_spaces_and_quotes(with_plain_quotes(phrase))
    if phrase:
        yield from _whole_word_matches(_pattern_for(phrase), text)


def _whole_word_matches(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    """Yield the span of each match of the pattern that cuts no word or number in two."""
    position = 0
    while match := pattern.search(text, position):
        start, end = match.span()
        if _starts_inside_word(text, start) or _ends_inside_word(text, end):
            position = start + 1  # a good match may overlap this one, as "1 1" does in "21 1 1"
        else:
            yield start, end
            position = end


def _pattern_for(phrase: str) -> re.Pattern[str]:
    r"""Compile the regular expression for a phrase: "a b = c" gives `a\s+b\s*=\s*c`.

    The expression alternates between a pattern for a unit, and one for the gap to the next unit.
    """
    units = list(_UNIT_AFTER_SPACE.finditer(phrase))
    parts = [_pattern_for_unit(units[0]["unit"])]
    for left, right in pairwise(units):
        parts.append(_pattern_between(left["unit"], right["unit"], has_space=bool(right["space"])))
        parts.append(_pattern_for_unit(right["unit"]))
    return re.compile("".join(parts))


def _pattern_for_unit(unit: str) -> str:
    """Return a pattern for a unit, and for any other spelling of it."""
    for spellings in _ALIKE:
        if re.fullmatch(spellings, unit):
            return spellings
    if unit == "'":
        # Match all consecutive quotes, as in TeX's '', and never start in the middle of them.
        return "(?<!')'+"
    return re.escape(unit)


def _pattern_between(left: str, right: str, has_space: bool) -> str:
    """Return a pattern for what the text may have between two units of a phrase."""
    if _is_sign(left[0]) or _is_sign(right[0]):  # "a=b" and "a = b" are the same
        return r"\s*"
    if right == ".":  # without its reference, "as shown [12]." has the wording "as shown ."
        return r"\s*"
    if has_space:
        return r"\s+"
    if left.isalpha() and right.isalnum():  # a reader may type "L2" for L_2, but not 103 for 10^3
        return "[_^]?"
    return ""


def _is_sign(character: str) -> bool:
    return character in _OTHER_SIGNS or unicodedata.category(character) in _SIGN_CATEGORIES


def _starts_inside_word(text: str, start: int) -> bool:
    """Return whether a match that starts here cuts off the beginning of a word or a number."""
    first = text[start]
    if not _is_word_character(first):
        return False
    joins = _JOINS_NUMBER_BEFORE if first.isdigit() else _JOINS_WORD_BEFORE
    before = text[max(start - _LONGEST_JOIN, 0) : start]
    return joins.search(before) is not None


def _ends_inside_word(text: str, end: int) -> bool:
    """Return whether a match that ends here cuts off the rest of a word or a number."""
    last = text[end - 1]
    if not _is_word_character(last):
        return False
    joins = _JOINS_NUMBER_AFTER if last.isdigit() else _JOINS_WORD_AFTER
    after = text[end : end + _LONGEST_JOIN]
    return joins.match(after) is not None


def _is_word_character(character: str) -> bool:
    """Return whether this is a letter or a digit of a script that has spaces between its words.

    Chinese and Japanese, whose characters Unicode calls wide, have none. There a phrase may start
    and end anywhere.
    """
    is_wide = unicodedata.east_asian_width(character) == "W"
    return character.isalnum() and not is_wide
