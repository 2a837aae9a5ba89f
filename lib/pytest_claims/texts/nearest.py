"""Finding the passage that is most like a phrase which the text does not have.

The error for a missing phrase quotes this passage, so that the author sees what has been reworded.
Comparing the phrase with every passage of a book would take too long. So the candidates are only
the passages around words of the phrase, and the result may not be the best one of the whole text.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher, get_close_matches
from itertools import islice
from typing import NamedTuple

# These limits are judgements. Each trades the chance of a better passage against time.
_MAX_POSITIONS_PER_WORD = 100
_MAX_PASSAGE_WORDS = 12
_MAX_PASSAGE_LENGTH = 200
_MAX_WORD_LENGTH = 40  # with the space after it
_VOCABULARY_LENGTH = 200_000  # characters at the start of the text, in which to seek similar words
_MIN_WORD_SIMILARITY = 0.5  # on difflib's scale from 0 to 1


class Passage(NamedTuple):
    """A few consecutive words of a text."""

    text: str
    position: int  # in the whole text, of the word around which the passage was taken


def nearest_passage(phrase: str, text: str) -> Passage | None:
    """Return the passage that is most like the phrase, or None if the text has no similar word."""
    words = phrase.split()
    word_count = min(len(words), _MAX_PASSAGE_WORDS)
    candidates: list[Passage] = []
    for position in _promising_positions(words, text):
        candidates.extend(_passages_around(position, word_count, text))
    return _most_similar(candidates, phrase)


def _promising_positions(words: list[str], text: str) -> list[int]:
    """Return where the text has these words. If it has none, try words like the longest one."""
    positions = _positions_of(words, text)
    if positions:
        return positions
    longest_word = max(words, key=len)
    return _positions_of(_words_like(longest_word, text), text)


def _most_similar(candidates: list[Passage], phrase: str) -> Passage | None:
    """Return the candidate that is most like the phrase, ignoring case, if there is any."""
    # One matcher serves all candidates, since it keeps what it has worked out about the phrase.
    matcher = SequenceMatcher(b=phrase.lower(), autojunk=False)

    def similarity_to_phrase(passage: Passage) -> float:
        matcher.set_seq1(passage.text.lower())  # the phrase stays as the second sequence
        return matcher.ratio()

    return max(candidates, key=similarity_to_phrase, default=None)


def _positions_of(words: Iterable[str], text: str) -> list[int]:
    """Return where each of the words starts in the text, up to a limit for each word."""
    positions: list[int] = []
    for word in words:
        matches = re.finditer(re.escape(word), text)
        positions.extend(match.start() for match in islice(matches, _MAX_POSITIONS_PER_WORD))
    return positions


def _words_like(word: str, text: str) -> list[str]:
    """Return the few words of the text whose spelling is closest to that of `word`."""
    vocabulary = set(text[:_VOCABULARY_LENGTH].split())
    return get_close_matches(word, vocabulary, cutoff=_MIN_WORD_SIMILARITY)


def _passages_around(position: int, word_count: int, text: str) -> Iterator[Passage]:
    """Yield the passages of `word_count` words, or of one more, that cover this position.

    With a count of 2, the "c" in "a b c d e" gives "b c", "b c d", "c d" and "c d e". The longer
    passages allow for a word that has been inserted into the phrase.
    """
    words_before, words_from_position = _words_around(position, word_count, text)
    words = words_before + words_from_position
    own_word_index = len(words_before)  # of the word at `position`: 2 for the "c"
    # The first passage ends with that word, and the last one starts with it.
    first_start = max(own_word_index - word_count + 1, 0)
    for start in range(first_start, own_word_index + 1):
        for length in (word_count, word_count + 1):
            passage = " ".join(words[start : start + length])
            yield Passage(passage[:_MAX_PASSAGE_LENGTH], position)


def _words_around(position: int, word_count: int, text: str) -> tuple[list[str], list[str]]:
    """Return some words before the word at this position, and some from that word on.

    The "c" in "a b c d" gives ["a", "b"] and ["c", "d"].
    """
    reach = _MAX_WORD_LENGTH * word_count  # enough characters for that many words on either side
    window_start = max(position - reach, 0)
    word_start = position  # this may be in the middle of a word, so go back to its first letter
    while word_start > window_start and not text[word_start - 1].isspace():
        word_start -= 1
    return text[window_start:word_start].split(), text[word_start : position + reach].split()
