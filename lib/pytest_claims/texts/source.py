"""The texts that claims cite, and where in them a phrase stands."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher, get_close_matches
from itertools import accumulate, islice
from pathlib import Path

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import Block, Run, Tag
from pytest_claims.texts.formats import parse, read_documents

Span = tuple[int, int]

_QUOTES = "'\"`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u2039\u203a"
_TO_ONE_QUOTE = str.maketrans(dict.fromkeys(_QUOTES, "'"))
# Characters that join what is on either side into one word or number: "non-zero", "2.5", "-3".
_JOINED_BEFORE = re.compile(r"(\w|\w[-'])\Z"), re.compile(r"(\w|\w[-']|\d[.,]|[-\u2212.])\Z")
_JOINED_AFTER = re.compile(r"\w|[-']\w"), re.compile(r"\w|[-']\w|[.,]\d")
_SIGNS = "=<>≤≥≈±+\N{MULTIPLICATION SIGN}"
_CANDIDATES = 100  # places for each word of a phrase, in the search for the nearest passage


def wording(part: Run | Tag) -> str:
    """What a part of a block adds to the text in which phrases are found."""
    return "\n" if isinstance(part, Tag) else part.text * part.style.is_wording


def without_markup(text: str, path: Path) -> str:
    """The wording of this text, in the format of that file."""
    return "".join(map(_wording_of, parse(text, path).blocks)).strip()


class SourceText:
    """The wording of all the files, one after another. Raises ClaimError if one can't be read."""

    def __init__(self, *paths: Path | str) -> None:
        self.documents = read_documents(map(Path, paths))
        self.name = ", ".join(document.path.name for document in self.documents)
        self.blocks = [block for document in self.documents for block in document.blocks]
        texts = list(map(_wording_of, self.blocks))
        self.block_starts = [0, *accumulate(map(len, texts))]
        self._text = "".join(texts).translate(_TO_ONE_QUOTE)

    def block_at(self, position: int) -> int:
        return bisect_right(self.block_starts, position) - 1

    def find(self, phrase: str) -> Span:
        """Raises ClaimError unless the phrase stands in the text exactly once, as whole words."""
        matches = (list(islice(self._matches(each), 4)) for each in self._readings(phrase))
        found: list[Span] = next(filter(None, matches), [])
        if len(found) == 1:
            return found[0]
        if found:
            places = ", ".join(self._place(start) for start, _ in found[:3])
            raise ClaimError(
                f"{self.name} has {phrase!r} more than once: on {places}"
                f"{', ...' * (len(found) > 3)}. Cite more words, to tell the passages apart."
            )
        raise ClaimError(
            f"{self.name} does not have the words {phrase!r}. {self._nearest(phrase)} If the text "
            "has changed, check that the claim still tests what it says, and cite the new words."
        )

    def paragraph_digest(self, span: Span) -> str:
        """It does not depend on line breaks, the kind of quotes, markup or comments."""
        first, last = self.block_at(span[0]), self.block_at(span[1] - 1)
        text = self._text[self.block_starts[first] : self.block_starts[last + 1]]
        return sha(_normalised(text))[:16]

    def _readings(self, phrase: str) -> Iterator[str]:
        """The phrase as it stands, and then as markup that was copied from one of the files."""
        yield phrase
        for document in self.documents:
            with suppress(ClaimError):
                yield without_markup(re.sub(r"(?<!\\)%", r"\\%", phrase), document.path)

    def _matches(self, phrase: str) -> Iterator[Span]:
        wanted = _normalised(unicodedata.normalize("NFC", phrase).translate(_TO_ONE_QUOTE))
        # The spaces around a sign such as = are the typesetter's, and need not be in the file.
        special = {" ": r"\s+", "'": "'+", "\0": r"\s*"}
        letters = re.sub(f" ?([{_SIGNS}]) ?", "\0\\1\0", wanted).strip("\0").replace("\0\0", "\0")
        pattern = re.compile("".join(special.get(c, re.escape(c)) for c in letters))
        position = 0
        while wanted and (found := pattern.search(self._text, position)):
            start, position = found.span()
            if self._is_whole(start, position):
                yield start, position
            elif wanted[0] != "'":  # a whole match may overlap this one
                position = start + 1

    def _is_whole(self, start: int, end: int) -> bool:
        before, after = self._text[max(start - 2, 0) : start], self._text[end : end + 2]
        first, last = self._text[start], self._text[end - 1]
        return not (
            (_is_in_a_word(first) and _JOINED_BEFORE[first.isdigit()].search(before))
            or (_is_in_a_word(last) and _JOINED_AFTER[last.isdigit()].match(after))
        )

    def _place(self, position: int) -> str:
        """As in "line 3", with the file's name if there are several."""
        offset = position - self.block_starts[number := self.block_at(position)]
        for part in self.blocks[number]:
            if isinstance(part, Run) and offset < len(wording(part)):
                line = part.place.line + part.text.count("\n", 0, offset)
                is_alone = sum(len(document.files) for document in self.documents) == 1
                return f"line {line}" + f" of {part.place.path.name}" * (not is_alone)
            offset -= len(wording(part))
        raise AssertionError("every word stands in a run")

    def _nearest(self, phrase: str) -> str:
        words, text = phrase.split(), self._text
        places = list(_starts(words, text))
        if not places:
            vocabulary = set(text[:200_000].split())
            alike = get_close_matches(max(words, key=len), vocabulary, cutoff=0.5)
            places = list(_starts(alike, text))
        passages = [
            (passage, place) for place in places for passage in self._around(place, len(words))
        ]
        if not passages:
            return "No passage is like them."
        matcher = SequenceMatcher(b=phrase.lower(), autojunk=False)

        def likeness(candidate: tuple[str, int]) -> float:
            matcher.set_seq1(candidate[0].lower())
            return matcher.ratio()

        passage, place = max(passages, key=likeness)
        return f'The nearest passage is on {self._place(place)}: "{passage}".'

    def _around(self, place: int, count: int) -> Iterator[str]:
        """Runs of about `count` words that hold the word at this place."""
        reach = 40 * (count := min(count, 12))
        before, after = self._text[max(place - reach, 0) : place], self._text[place : place + reach]
        words, own = (before + after).split(), len(f"{before}x".split()) - 1
        for first in range(max(own - count + 1, 0), own + 1):
            yield from (" ".join(words[first : first + n])[:200] for n in (count, count + 1))


def _wording_of(block: Block) -> str:
    return "".join(map(wording, block))


def _normalised(text: str) -> str:
    return re.sub("'+", "'", " ".join(text.split()))


def _starts(words: Iterable[str], text: str) -> Iterator[int]:
    for word in words:
        yield from (
            each.start() for each in islice(re.finditer(re.escape(word), text), _CANDIDATES)
        )


def _is_in_a_word(letter: str) -> bool:
    """Chinese and Japanese are written without spaces, so there a phrase may end anywhere."""
    return letter.isalnum() and unicodedata.east_asian_width(letter) != "W"
