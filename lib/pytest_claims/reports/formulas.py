r"""Finding the formulas in an author's name for a row, a column or a line, as in "$k$-NN".

A name may come from a file of results, so LaTeX must never run it blindly: "$\input{notes}$" would
read a file, and "$a_b_c$" would stop the paper from compiling. What stands between two dollar signs
therefore counts as a formula only if it is well formed, and uses only the commands that are listed
here. Everything else stays text, with its dollar signs.

A formula is read as a row of *terms*. In the term `x_i^2`, `x` is the *base*, and the subscript
`_i` and the superscript `^2` are its *scripts*. A *symbol* is one character or a command for one,
such as `x`, `+` or `\alpha`. A *group* is anything in braces.
"""

import re
from collections import deque
from typing import NamedTuple


def _commands(names: str) -> frozenset[str]:
    r"""Turn "alpha beta" into the set of `\alpha` and `\beta`."""
    return frozenset("\\" + name for name in names.split())


# Each of these is a single symbol, and so needs no braces after ^ or _.
_SYMBOLS = _commands("""
    alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi
    varpi rho varrho sigma varsigma tau upsilon phi varphi chi psi omega
    Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
    ell infty partial nabla emptyset forall exists neg top bot prime dagger ddagger star ast circ
    pm mp times div cdot bullet oplus ominus otimes odot cap cup setminus wedge vee land lor
    le leq ge geq ll gg approx sim simeq equiv propto in subset subseteq supset supseteq mid
    perp parallel to gets rightarrow leftarrow leftrightarrow Rightarrow Leftarrow Leftrightarrow
    uparrow downarrow triangle diamond % # & _ $
""")
# These take no argument either, but LaTeX builds them of several parts.
_OPERATORS_AND_SPACES = _commands("""
    log ln lg exp sin cos tan tanh sinh cosh min max arg sup inf lim det dim deg Pr sum prod int
    ne neq notin cong mapsto dots ldots cdots langle rangle lfloor rfloor lceil rceil vert Vert
    { } | quad qquad , : ; !
""") | {"\\ "}
_FONTS = _commands("mathrm mathbf mathit mathsf mathtt mathcal mathbb mathfrak")
_ARGUMENT_COUNTS = {
    **dict.fromkeys(_FONTS, 1),
    **dict.fromkeys(_commands("hat widehat tilde widetilde bar vec dot ddot check"), 1),
    **dict.fromkeys(_commands("overline underline sqrt boldsymbol operatorname"), 1),
    **dict.fromkeys(_commands("frac tfrac dfrac binom"), 2),
}

# As in Pandoc, no space stands just inside the signs, and no digit just after them. So the prices
# in "$5 to $10" and "$5-$10" are text.
_BETWEEN_DOLLARS = re.compile(r"(?<![\\$])\$(?! )(?:\\.|[^\\$])+(?<! )\$(?!\d)")
_PLAIN_CHARACTER = re.compile(r"[A-Za-z0-9+\-*/=<>()\[\]|.,:;!?]")
_WORDS = re.compile(r"\\text(?:rm|bf|it|sf|tt)?\{[A-Za-z0-9 .,:()+/-]*\}")  # such as \text{val}
_LEFT_BRACKET = re.compile(r"\\left(?:[(\[|.]|\\[{|])")
_RIGHT_BRACKET = re.compile(r"\\right(?:[)\]|.]|\\[}|])")
_TOKEN = re.compile(
    "|".join(
        [
            _WORDS.pattern,
            _LEFT_BRACKET.pattern,
            _RIGHT_BRACKET.pattern,
            r"\\[A-Za-z]+",  # a command such as \alpha
            r"\\.",  # a command such as \%
            r"'+",  # a row of primes
            r"[^ ]",
        ]
    )
)
# No name needs more. The limit also keeps the nesting within what Python and LaTeX can follow.
_MAX_TOKENS = 200


class Piece(NamedTuple):
    """A stretch of a name: plain text, or one formula with its two dollar signs."""

    text: str
    is_formula: bool


class _NotAFormula(Exception):
    """The tokens have an unknown command, or are not well formed."""


def split_at_formulas(name: str) -> list[Piece]:
    """Split a name into its text and its formulas: "$k$-NN" gives "$k$" and "-NN"."""
    pieces = []
    text_start = 0
    for match in _BETWEEN_DOLLARS.finditer(name):
        if is_formula(match[0][1:-1]):
            pieces.append(Piece(name[text_start : match.start()], is_formula=False))
            pieces.append(Piece(match[0], is_formula=True))
            text_start = match.end()
    pieces.append(Piece(name[text_start:], is_formula=False))
    return [piece for piece in pieces if piece.text]


def is_formula(code: str) -> bool:
    """Tell whether LaTeX code, without its dollar signs, is well formed and only mathematics."""
    tokens = deque(_TOKEN.findall(code))
    if len(tokens) > _MAX_TOKENS:
        return False
    try:
        _take_terms(tokens)
    except _NotAFormula:
        return False
    return not tokens  # any that are left begin with a bracket that closes nothing


# Each function below removes one construct from the front of `tokens`, or raises `_NotAFormula`.


def _take_terms(tokens: deque[str]) -> None:
    r"""Take terms such as `x_i^2` one after another, up to the end, a `}` or a `\right)`."""
    while tokens and tokens[0] != "}" and not _RIGHT_BRACKET.fullmatch(tokens[0]):
        if not _starts_script(tokens[0]):  # a script may stand alone, as in "R$^2$"
            _take_base(tokens)
        _take_scripts(tokens)


def _take_base(tokens: deque[str]) -> None:
    """Take the base of a term, which is all that stands before its scripts."""
    token = tokens[0]
    if token in _OPERATORS_AND_SPACES:  # such as \log
        tokens.popleft()
    elif token in _ARGUMENT_COUNTS:  # such as \frac{a}{b}
        tokens.popleft()
        for _ in range(_ARGUMENT_COUNTS[token]):
            _take_argument(tokens)
    elif _LEFT_BRACKET.fullmatch(token):  # such as \left(a + b\right)
        tokens.popleft()
        _take_terms(tokens)
        if not _RIGHT_BRACKET.fullmatch(_take_token(tokens)):
            raise _NotAFormula
    elif _WORDS.fullmatch(token):  # such as \text{val}, which is all one token
        tokens.popleft()
    else:  # such as x or {a + b}
        _take_symbol_or_group(tokens)


def _starts_script(token: str) -> bool:
    """Tell whether the token starts a subscript or a superscript. Primes are a superscript."""
    return token[0] in "_^'"


def _take_scripts(tokens: deque[str]) -> None:
    """Take the scripts of one term, such as `_i^2`. LaTeX allows only one of each kind."""
    kinds_seen = set()
    while tokens and _starts_script(tokens[0]):
        token = tokens.popleft()
        kind = "subscript" if token == "_" else "superscript"
        if kind in kinds_seen:
            raise _NotAFormula
        kinds_seen.add(kind)
        if token in ("_", "^"):  # primes, as in f', are a whole superscript by themselves
            _take_content_of_script(tokens)


def _take_content_of_script(tokens: deque[str]) -> None:
    r"""Take what follows ^ or _, which is usually one symbol or a group: `x^2` or `x^{10}`.

    LaTeX also accepts a font or text there without braces around it, as in `x_\mathrm{val}`. Other
    commands need the braces, so `x_\hat{y}` is no formula.
    """
    if tokens and (tokens[0] in _FONTS or _WORDS.fullmatch(tokens[0])):
        _take_base(tokens)
    else:
        _take_symbol_or_group(tokens)


def _take_argument(tokens: deque[str]) -> None:
    """Take one argument of a command. LaTeX would read a "[" there as the start of an option."""
    if tokens and tokens[0] == "[":
        raise _NotAFormula
    _take_symbol_or_group(tokens)


def _take_symbol_or_group(tokens: deque[str]) -> None:
    r"""Take one symbol such as `x` or `\alpha`, or a whole group in braces."""
    token = _take_token(tokens)
    if token == "{":
        _take_terms(tokens)
        if _take_token(tokens) != "}":
            raise _NotAFormula
    elif token not in _SYMBOLS and not _PLAIN_CHARACTER.fullmatch(token):
        raise _NotAFormula


def _take_token(tokens: deque[str]) -> str:
    """Take and return the next token, which must be there."""
    if not tokens:
        raise _NotAFormula
    return tokens.popleft()
