r"""Tables of what LaTeX's common macros and environments show to a reader.

The files of classes and packages are not read, so these tables stand in for them. A macro that is
in no table shows nothing itself, and the groups after it are read as text. So a macro needs an
entry only if that would be wrong, as for \label{key}.

A *signature* describes a macro's arguments, with a letter for each: * for an optional star, o for
an [optional] argument and m for a {mandatory} one. That of \section*[short]{long} is "*om".
An O is an optional argument that may have several paragraphs.
"""

from functools import cache
from typing import NamedTuple

from pylatexenc.latex2text import LatexNodes2Text, get_default_latex_context_db


class BuiltInMacro(NamedTuple):
    r"""A simplified definition of a common macro, written in LaTeX.

    In the body, #1, #2 and so on stand for the letters of the signature, so a star has a number
    too. With the signature "*om", the #3 of \caption[short]{long} is "long".
    """

    signature: str
    body: str  # what takes the macro's place


def _for_each(names: str, value: str) -> dict[str, str]:
    """Map each of the space-separated names to the same value."""
    return dict.fromkeys(names.split(), value)


def _macros(names: str, signature: str, body: str = "") -> dict[str, BuiltInMacro]:
    """Define each of the space-separated names. Without a body, the macros drop their arguments."""
    return dict.fromkeys(names.split(), BuiltInMacro(signature, body))


def _headings(names: str, tag: str) -> dict[str, BuiltInMacro]:
    r"""Define each of the space-separated names as a heading with this HTML tag.

    With the tag "h2", \section{Results} becomes \begin{h2}Results\end{h2}. That environment is our
    own, and `ENVIRONMENT_TAGS` turns it into the HTML tag.
    """
    return _macros(names, "*om", rf"\begin{{{tag}}}#3\end{{{tag}}}")


# The macros that a formula shows as their own name.
_OPERATORS = "log ln exp sin cos tan tanh min max arg lim sup inf det dim Pr"

# What siunitx shows for its most common units and prefixes, in LaTeX.
_UNITS = {
    "percent": r"\%",
    "per": "/",
    "nano": "n",
    "micro": "μ",
    "milli": "m",
    "centi": "c",
    "kilo": "k",
    "mega": "M",
    "giga": "G",
    "tera": "T",
    "second": "s",
    "minute": "min",
    "hour": "h",
    "hertz": "Hz",
    "byte": "B",
    "bit": "bit",
    "meter": "m",
    "metre": "m",
    "gram": "g",
    "watt": "W",
    "joule": "J",
    "decibel": "dB",
}

BUILT_IN_MACROS = {
    **_headings("title icmltitle", "h1"),
    **_headings("part chapter section", "h2"),
    **_headings("subsection", "h3"),
    **_headings("subsubsection paragraph subparagraph", "h4"),
    **_macros("caption", "*om", r"\par #3\par"),
    **_macros("captionof", "*mom", r"\par #4\par"),
    **_macros("emph textit textsl underline uline", "m", r"{\em #1}"),
    **_macros("textbf mathbf", "m", r"{\bfseries #1}"),
    **_macros("texttt", "m", r"{\ttfamily #1}"),
    **_macros("sout st xout cancel deleted", "om", r"{\claimsstruck #2}"),
    **_macros("replaced", "omm", r"#2{\claimsstruck #3}"),
    **_macros("ref eqref autoref cref Cref pageref nameref", "*m", r"{\claimsreference [#2]}"),
    **_macros(
        "cite citep citet citealp citealt citeauthor citeyear newcite parencite textcite autocite",
        "*oom",
        r"{\claimsreference [#4]}",
    ),
    **_macros("frac dfrac tfrac nicefrac", "mm", "#1/#2"),
    **_macros("sqrt", "om", "√#2"),
    **{name: BuiltInMacro("", rf"{name}\xspace") for name in _OPERATORS.split()},
    **_macros("SI qty", "omm", "#2 #3"),
    **_macros("SIrange qtyrange", "ommm", "#2 #4 to #3 #4"),
    **_macros("num si unit", "om", "#2"),
    **_macros("numrange", "omm", "#2 to #3"),
    **{name: BuiltInMacro("", symbol) for name, symbol in _UNITS.items()},
    **_macros("twocolumn", "O", r"\par #1\par"),
    **_macros("icmlauthor", "mm", "#1 "),
    **_macros("texorpdfstring", "mm", "#1"),
    **_macros("textless", "", "<"),
    **_macros("textgreater", "", ">"),
    **_macros("textbar", "", "|"),
    **_macros("textasciicircum", "", "^"),
    **_macros("LaTeX", "", "LaTeX"),
    **_macros("newline linebreak newblock hfill", "", r"\ "),
    # The remaining macros show nothing.
    **_macros("toprule midrule bottomrule addlinespace", "o"),
    **_macros(
        # Private notes, and then arguments that are settings and not text.
        "todo fxnote pdfcomment marginpar missingfigure "
        "label vspace hspace includegraphics color textcolor colorbox rowcolor cellcolor cline "
        "bibliography bibliographystyle bibitem nocite index pagestyle thispagestyle phantom "
        "hphantom vphantom raisebox parbox captionsetup hypersetup lstset tikzset graphicspath "
        "usepackage adjustbox scalebox rotatebox enlargethispage thanks tag "
        "icmltitlerunning icmlkeywords",
        "*om",
    ),
    **_macros(
        "setlength addtolength setcounter addtocounter multicolumn resizebox rule fontsize "
        "icmlsetsymbol icmlaffiliation icmlcorrespondingauthor",
        "*omm",
    ),
    **_macros("multirow", "omom"),
    **_macros("definecolor addcontentsline specialrule", "mmm"),
    **_macros("newcolumntype", "mom"),
    **_macros("newenvironment renewenvironment", "*moomm"),
}

# Two declarations are our own, and occur only in the bodies above. \claimsstruck strikes text out.
# \claimsreference marks the key of a reference, in whose place the page has generated text.
REFERENCE_DECLARATION = "claimsreference"

# The HTML tag for each declaration: a macro that sets the style up to the end of its group.
STYLE_TAGS = {
    **_for_each("em it itshape sl slshape", "em"),
    **_for_each("bf bfseries", "strong"),
    **_for_each("tt ttfamily", "code"),
    "claimsstruck": "del",
}

# The HTML tag for each environment that is more than a paragraph. The environments h1 to h4 are our
# own, and occur only in the bodies of the headings above.
ENVIRONMENT_TAGS = {
    **{tag: tag for tag in ("h1", "h2", "h3", "h4")},
    **_for_each("itemize description compactitem thebibliography", "ul"),
    **_for_each("enumerate compactenum", "ol"),
    **_for_each("tabular tabularx tabulary longtable", "table"),
    **_for_each("abstract quote quotation", "blockquote"),
}

# Environments that hold a formula, and those that hold drawing commands and no text.
FORMULAS = {"equation", "align", "alignat", "gather", "multline", "eqnarray", "displaymath", "math"}
PICTURES = {"tikzpicture", "pgfpicture", "picture"}

# The arguments after \begin{name} that are settings and not text, such as the columns of a table.
ENVIRONMENT_SIGNATURES = {
    **_for_each("figure table algorithm algorithmic itemize enumerate description", "o"),
    **_for_each("tabular longtable array subfigure subtable multicols thebibliography", "om"),
    **_for_each("tabular* tabularx tabulary", "mom"),
    **_for_each("wrapfigure wraptable", "omom"),
    **_for_each("adjustbox alignat", "m"),
    "minipage": "ooom",
}

# These files come with TeX. A paper includes them without having a copy.
DISTRIBUTED_INPUTS = ("glyphtounicode", "epsf", "xy", "pdfcolor", "insbox")

# The macros that put an accent on a letter, as in \"o, \c{c} and \hat{y}.
ACCENTS = frozenset([*"'`\"^~=.cHkruv", "hat", "bar", "tilde", "vec", "dot"])

_PYLATEXENC_CONVERTER = LatexNodes2Text()
_PYLATEXENC_MACROS = get_default_latex_context_db()


@cache
def symbol_for(macro: str) -> str:
    """Return what a macro without arguments shows, such as λ for "lambda", or "" if unknown.

    `macro` is the name after the backslash. Most answers come from the tables of pylatexenc.
    """
    if macro == "%":  # pylatexenc's answer for \% would be taken for a template below
        return "%"
    if macro in ("", "\n", "\r"):  # a backslash at the end of the text or of a line
        return " "
    entry = _PYLATEXENC_MACROS.get_macro_spec(macro)
    replacement = getattr(entry, "simplify_repl", None)  # the macro as plain text, if it is known
    # For a macro with arguments, pylatexenc has a function or a template such as "%s".
    if not isinstance(replacement, str) or "%" in replacement:
        return ""
    # A soft hyphen, as from \-, is invisible. Left in a word, it would keep a phrase from matching.
    return replacement.replace("\N{SOFT HYPHEN}", "")


@cache
def accented(accent: str, letter: str) -> str:
    """Return a letter with one of the `ACCENTS` on it: "hat" and "o" give "ô"."""
    if accent == "bar":
        # pylatexenc makes \bar an overline. But people type a macron, as in "ā", which is \=.
        accent = "="
    return str(_PYLATEXENC_CONVERTER.latex_to_text(rf"\{accent}{{{letter}}}"))
