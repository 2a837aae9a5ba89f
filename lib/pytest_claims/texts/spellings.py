"""Other spellings of a cited phrase, to try if the text does not have it as it was typed.

An author may copy a phrase from the file, with its markup. Or they may type it from the page, on a
keyboard that has no Greek letters and no "less than or equal" sign.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from pytest_claims.errors import ClaimError
from pytest_claims.texts.document import wording_of_block
from pytest_claims.texts.formats import read_snippet

_UNESCAPED_PERCENT_SIGN = re.compile(r"(?<!\\)%")

# The symbol for each pattern that people type in its place.
_SYMBOLS_BY_TYPED_PATTERN = {
    "<=": "≤",
    ">=": "≥",
    "!=": "≠",
    r"\+/?-": "±",
    "->": "→",
    r"(?<=[\d ])x(?![a-z])": "\N{MULTIPLICATION SIGN}",  # as in "3x faster" and "28 x 28"
}
_GREEK_LETTER_NAME = re.compile(
    r"(?<![a-z])(?:alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho"
    r"|sigma|tau|upsilon|phi|chi|psi|omega)(?![a-z])",
    re.IGNORECASE,
)
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁺⁻ⁿ]+")
_SUBSCRIPT = re.compile("[₀-₉ᵢⱼₖₙₜ]+")


def spellings_of(phrase: str, paths: Iterable[Path]) -> Iterator[str]:
    """Yield the phrase as it is, and then its other spellings. The same one may come twice.

    `paths` are the files of the source text, whose formats say what markup the phrase may have.
    """
    yield phrase
    yield from _without_markup_of_each_format(phrase, paths)
    plain = _with_plain_mathematics(phrase)
    yield plain
    yield _with_symbols(plain)
    yield _with_greek_letters(plain)
    yield _with_greek_letters(_with_symbols(plain))
    if "\\" in phrase or "{" in phrase:  # it may be LaTeX without its dollar signs
        yield _read_as_formula(phrase)


@lru_cache(maxsize=1000)  # the same value may stand in many markers
def without_markup(text: str, path: Path) -> str:
    """Return the wording of a snippet that is written in the format of the file at `path`."""
    blocks = read_snippet(text, path).blocks
    return "".join(map(wording_of_block, blocks)).strip()


def _without_markup_of_each_format(phrase: str, paths: Iterable[Path]) -> Iterator[str]:
    r"""Read the phrase in each format that these files have, and yield its wording in that format.

    As Markdown, "*over* 5%" gives "over 5%". As LaTeX, "\emph{over} 5%" gives the same.
    """
    # LaTeX would read "5% more" as "5" and a comment, so make it "5\% more". That spelling serves
    # for Markdown as well, which also reads "\%" as a percent sign.
    escaped = _UNESCAPED_PERCENT_SIGN.sub(r"\\%", phrase)
    one_path_by_suffix = {path.suffix: path for path in paths}
    for path in one_path_by_suffix.values():
        try:
            yield without_markup(escaped, path)
        except ClaimError:  # the phrase is not valid in this format
            continue


def _with_plain_mathematics(phrase: str) -> str:
    """Spell mathematics that was copied from a page as the wording does: "R²" gives "R^2".

    The italic letters of a typeset formula, which Unicode has apart, become ordinary ones.
    """
    phrase = _SUPERSCRIPT.sub(r"^\g<0>", phrase)
    phrase = _SUBSCRIPT.sub(r"_\g<0>", phrase)
    # "R²" is now "R^²". NFKC turns raised, lowered and italic characters into ordinary ones.
    return unicodedata.normalize("NFKC", phrase)


def _with_symbols(phrase: str) -> str:
    """Replace what is typed in place of a symbol with that symbol: "p <= 1" gives "p ≤ 1"."""
    for typed_pattern, symbol in _SYMBOLS_BY_TYPED_PATTERN.items():
        phrase = re.sub(typed_pattern, symbol, phrase)
    return phrase


def _with_greek_letters(phrase: str) -> str:
    """Replace the name of each Greek letter with the letter: "lambda = 1" gives "λ = 1"."""
    return _GREEK_LETTER_NAME.sub(lambda match: _greek_letter(match.group()), phrase)


def _greek_letter(name: str) -> str:
    r"""Return what LaTeX shows for the macro of this name, or the name if that shows nothing.

    So "lambda" gives "λ", as \lambda does, and "Lambda" gives the capital letter.
    """
    return _read_as_formula("\\" + name) or name


def _read_as_formula(latex: str) -> str:
    r"""Return what LaTeX shows in a formula, keeping spaces: "\lambda is" gives "λ is"."""
    from pytest_claims.texts.latex.formulas import formula_text  # this loads a library

    # LaTeX swallows the space after a macro's name, unless "{}" stands between them.
    return formula_text(latex.replace(" ", "{} "))
