"""What counts as an occurrence of a cited phrase in a text.

An author types a phrase as it reads on the page, and the file may spell it differently. So line
breaks, the kind of quotes and the spaces around a sign such as = don't matter. But only whole words
and whole numbers match: "3 points" must not be found once the text says "13 points" or "-3 points".
"""

import re
import unicodedata
from collections.abc import Iterator

# The start of a passage and the position after its end, as for a slice.
Span = tuple[int, int]

# Straight quotes, the backtick, curly and low quotes, and guillemets.
_QUOTES = "'\"`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u2039\u203a"
_QUOTES_TO_APOSTROPHES = str.maketrans(dict.fromkeys(_QUOTES, "'"))

# A sign, with any space on either side. A typesetter adds these spaces, so a file may lack them.
_SIGN_WITH_SPACES = re.compile(" ?([=<>≤≥≈±+\N{MULTIPLICATION SIGN}]) ?")

# The text before a match joins it to a longer word if it ends in a letter or a digit, or in one
# with a hyphen or an apostrophe: "zero" in "non-zero". The text after a match does so likewise.
_JOINS_WORD_BEFORE = re.compile(r"(\w|\w[-'])\Z")
_JOINS_WORD_AFTER = re.compile(r"\w|[-']\w")
# A digit is also joined by a decimal point, a comma or a minus sign: "5" in "2.5", "5,000" or "-5".
_JOINS_NUMBER_BEFORE = re.compile(r"(\w|\w[-']|\d[.,]|[-\u2212.])\Z")
_JOINS_NUMBER_AFTER = re.compile(r"\w|[-']\w|[.,]\d")
_LONGEST_JOIN = 2  # characters that any of these four patterns can match


def with_plain_quotes(text: str) -> str:
    """Replace each quote of any kind with an apostrophe. All positions stay the same."""
    return text.translate(_QUOTES_TO_APOSTROPHES)


def collapse_spaces_and_quotes(text: str) -> str:
    """Strip the text, and reduce consecutive spaces to one and consecutive apostrophes to one."""
    single_spaced = " ".join(text.split())
    return re.sub("'+", "'", single_spaced)


def occurrences(phrase: str, text: str) -> Iterator[Span]:
    """Yield each span in which the phrase stands as whole words, from the start of the text on.

    The text must have been through `with_plain_quotes`.
    """
    phrase = unicodedata.normalize("NFC", phrase)  # as the text of a document is
    phrase = collapse_spaces_and_quotes(with_plain_quotes(phrase))
    if phrase:
        yield from _whole_word_matches(phrase, text)


def _whole_word_matches(phrase: str, text: str) -> Iterator[Span]:
    """Yield the span of each match of the phrase that cuts no word or number in two."""
    pattern = _pattern_for(phrase)
    position = 0
    while match := pattern.search(text, position):
        start, end = match.span()
        cuts_a_word = _starts_inside_word(text, start) or _ends_inside_word(text, end)
        if not cuts_a_word:
            yield start, end
            position = end
        elif phrase.startswith("'"):
            # A quote in the phrase matches a whole row of quotes in the text. A search from the
            # next character would start inside that row, and find this rejected passage again.
            position = end
        else:
            # A good match may overlap the rejected one, as "1 1" does in "21 1 1".
            position = start + 1


def _pattern_for(phrase: str) -> re.Pattern[str]:
    r"""Compile the regular expression for a phrase: "if a = b" gives `if\s+a\s*=\s*b`."""
    # The split keeps the signs and drops the spaces around them, which gives "if a", "=" and "b".
    signs_and_words = [part for part in _SIGN_WITH_SPACES.split(phrase) if part]
    optional_space = r"\s*"
    return re.compile(optional_space.join(map(_pattern_for_part, signs_and_words)))


def _pattern_for_part(part: str) -> str:
    """Return a pattern for one sign, or for the words between two signs."""
    return "".join(map(_pattern_for_character, part))


def _pattern_for_character(character: str) -> str:
    """Return a pattern for one character. A space or a quote also matches several in a row."""
    if character == " ":
        return r"\s+"
    if character == "'":
        return "'+"
    return re.escape(character)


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
