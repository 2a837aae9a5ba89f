"""The text that claims cite, and where in it a phrase stands."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property
from itertools import islice
from pathlib import Path

from pytest_claims.digest import sha
from pytest_claims.errors import ClaimError
from pytest_claims.texts import markers
from pytest_claims.texts.files import is_latex, line_at, read_text

Span = tuple[int, int]

# Stands for each character that a reader does not see, so that positions stay as they are.
_UNSEEN = "\0"
_QUOTES = "'\"`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u2039\u203a"
_TO_ONE_QUOTE = str.maketrans(dict.fromkeys(_QUOTES, "'"))
# Characters that join what is on either side into one word or number: "non-zero", "2.5", "-3".
_JOINED_BEFORE = re.compile(r"(\w|\w[-'])\Z"), re.compile(r"(\w|\w[-']|\d[.,]|[-\u2212.])\Z")
_JOINED_AFTER = re.compile(r"\w|[-']\w"), re.compile(r"\w|[-']\w|[.,]\d")
_UNSEEN_IN_MARKDOWN = re.compile(
    rf"{markers.MARKDOWN_CODE}|(?P<unseen><!--(?s:.*?)(?:-->|\Z)|^(?:[ ]*>)+)", re.MULTILINE
)
_UNSEEN_IN_LATEX = re.compile(rf"{markers.LATEX_CODE}|\\\\|(?P<unseen>\\(?=[%&_#$]).|%.*)")
_CANDIDATES = 100  # places for each word of a phrase, in the search for the nearest passage


class SourceText:
    """Raises ClaimError if the file is missing, is not text or is too large."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = path.name, path
        text = read_text(path).removeprefix("\ufeff")
        self.text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text))

    @cached_property
    def paragraphs(self) -> list[Span]:
        breaks = [found.span() for found in re.finditer(r"\n\s*\n", self.text)]
        edges = [0, *(edge for span in breaks for edge in span), len(self.text)]
        return list(zip(edges[::2], edges[1::2], strict=True))

    def paragraph_at(self, position: int) -> int:
        return bisect_right(self.paragraphs, position, key=lambda span: span[0]) - 1

    def find(self, phrase: str) -> Span:
        """Raises ClaimError unless the phrase stands in the text exactly once, as whole words."""
        found = list(islice(self._matches(phrase), 4))
        if len(found) == 1:
            return found[0]
        if found:
            lines = ", ".join(str(line_at(self.text, start)) for start, _ in found[:3])
            raise ClaimError(
                f"{self.name} has {phrase!r} more than once: on lines {lines}"
                f"{', ...' * (len(found) > 3)}. Cite more words, to tell the passages apart."
            )
        raise ClaimError(
            f"{self.name} does not have the words {phrase!r}. {self._nearest(phrase)} If the text "
            "has changed, check that the claim still tests what it says, and cite the new words."
        )

    def paragraph_digest(self, span: Span) -> str:
        """It does not depend on line breaks, the kind of quotes, or comments."""
        first, last = (self.paragraphs[self.paragraph_at(end)] for end in (span[0], span[1] - 1))
        seen = self._seen[first[0] : last[1]].replace(_UNSEEN, "")
        return sha(re.sub("'+", "'", " ".join(seen.split())))[:16]

    @cached_property
    def _seen(self) -> str:
        """The text as a reader of its typeset form sees it, with one kind of quote."""
        text = self.text
        if is_latex(self._path):
            text = _UNSEEN_IN_LATEX.sub(_hide, _without_latex_markers(text)).replace("~", " ")
        elif self._path.suffix.lower() not in ("", ".txt"):
            text = _UNSEEN_IN_MARKDOWN.sub(_hide, text)
        return text.translate(_TO_ONE_QUOTE)

    def _matches(self, phrase: str) -> Iterator[Span]:
        wanted = unicodedata.normalize("NFC", phrase).translate(_TO_ONE_QUOTE)
        if is_latex(self._path):
            wanted = re.sub(r"\\(?=[%&_#$])", "", wanted).replace("~", " ")
        wanted = re.sub("'+", "'", " ".join(wanted.split()))
        special = {" ": rf"\s[\s{_UNSEEN}]*", "'": "'+"}
        pattern = re.compile(f"{_UNSEEN}*+".join(special.get(c, re.escape(c)) for c in wanted))
        position = 0
        while found := pattern.search(self._seen, position):
            start, position = found.start(), found.end()
            if self._is_whole(wanted, start, position):
                yield start, position
            elif wanted[0] != "'":  # a whole match may overlap this one
                position = start + 1

    def _is_whole(self, wanted: str, start: int, end: int) -> bool:
        before = self._seen[max(start - 200, 0) : start].replace(_UNSEEN, "")[-2:]
        after = self._seen[end : end + 200].replace(_UNSEEN, "")
        first, last = wanted[0], wanted[-1]
        return not (
            (_is_in_a_word(first) and _JOINED_BEFORE[first.isdigit()].search(before))
            or (_is_in_a_word(last) and _JOINED_AFTER[last.isdigit()].match(after))
        )

    def _nearest(self, phrase: str) -> str:
        words, seen, places = phrase.split(), self._seen, list[int]()
        for word in words:
            places += _starts(word, seen)
        if not places:
            vocabulary = set(seen[:200_000].split())
            for alike in get_close_matches(max(words, key=len), vocabulary, cutoff=0.5):
                places += _starts(alike, seen)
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
        return f'The nearest passage is on line {line_at(self.text, place)}: "{passage}".'

    def _around(self, place: int, count: int) -> Iterator[str]:
        """Runs of about `count` words that hold the word at this place."""
        reach = 40 * (count := min(count, 12))
        before, after = (
            part.replace(_UNSEEN, "")
            for part in (
                self._seen[max(place - reach, 0) : place],
                self._seen[place : place + reach],
            )
        )
        words, own = (before + after).split(), len(f"{before}x".split()) - 1
        for first in range(max(own - count + 1, 0), own + 1):
            yield from (" ".join(words[first : first + n])[:200] for n in (count, count + 1))


def _starts(word: str, text: str) -> Iterator[int]:
    return (found.start() for found in islice(re.finditer(re.escape(word), text), _CANDIDATES))


def _is_in_a_word(letter: str) -> bool:
    """Chinese and Japanese are written without spaces, so there a phrase may end anywhere."""
    return letter.isalnum() and unicodedata.east_asian_width(letter) != "W"


def _hide(found: re.Match[str]) -> str:
    if not found["unseen"]:
        return found[0]
    is_escape = found[0].startswith("\\")
    return _UNSEEN + found[0][1:] if is_escape else _UNSEEN * len(found[0])


def _without_latex_markers(text: str) -> str:
    r"""Of `\claim{gain}{5 points}`, a reader sees only the value."""
    pieces, done = [], 0
    with suppress(markers.BadMarker):  # `fill` reports it
        for _, start, end, (first, last) in markers.in_latex(text):
            pieces += [text[done:first], _UNSEEN * (start - first), text[start:end], _UNSEEN]
            done = last
    return "".join([*pieces, text[done:]])
