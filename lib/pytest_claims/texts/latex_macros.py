"""What LaTeX's common macros and environments show to a reader.

A signature has a letter for each argument: * for a star, o for an optional one, m for a mandatory
one. An unknown macro shows nothing itself, and the groups after it are read as text.
"""

from functools import cache

from pylatexenc.latex2text import LatexNodes2Text, get_default_latex_context_db


def _each(names: str, value: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), value)


def _macros(names: str, signature: str, body: str = "") -> dict[str, tuple[str, str]]:
    return dict.fromkeys(names.split(), (signature, body))


def _heading(names: str, tag: str) -> dict[str, tuple[str, str]]:
    return _macros(names, "*om", rf"\begin{{{tag}}}#3\end{{{tag}}}")


# By name: the signature, and what takes the macro's place. Without a body, it drops its arguments.
BUILT_IN = {
    **_heading("title icmltitle", "h1"),
    **_heading("part chapter section", "h2"),
    **_heading("subsection", "h3"),
    **_heading("subsubsection paragraph subparagraph", "h4"),
    **_macros("caption", "*om", r"\par #3\par"),
    **_macros("captionof", "*mom", r"\par #4\par"),
    **_macros("emph textit textsl underline uline", "m", r"{\em #1}"),
    **_macros("textbf mathbf", "m", r"{\bfseries #1}"),
    **_macros("texttt", "m", r"{\ttfamily #1}"),
    **_macros("sout st xout cancel deleted", "om", r"{\claimsstruck #2}"),
    **_macros("replaced", "omm", r"#2{\claimsstruck #3}"),
    **_macros("ref eqref autoref cref Cref pageref nameref", "*m", r"{\claimsaside [#2]}"),
    **_macros(
        "cite citep citet citealp citealt citeauthor citeyear newcite parencite textcite autocite",
        "*oom",
        r"{\claimsaside [#4]}",
    ),
    **_macros("frac dfrac tfrac nicefrac", "mm", "#1/#2"),
    **_macros("SI qty", "omm", "#2 #3"),
    **_macros("texorpdfstring", "mm", "#1"),
    **_macros("textless", "", "<"),
    **_macros("textgreater", "", ">"),
    **_macros("textbar", "", "|"),
    **_macros("textasciicircum", "", "^"),
    **_macros("LaTeX", "", "LaTeX"),
    **_macros("newline linebreak newblock hfill", "", r"\ "),
    **_macros("toprule midrule bottomrule addlinespace", "o"),
    **_macros(
        # Private notes, and then arguments that are settings and not text.
        "todo fxnote pdfcomment marginpar missingfigure "
        "label vspace hspace includegraphics color textcolor colorbox rowcolor cellcolor cline "
        "bibliography bibliographystyle bibitem nocite index pagestyle thispagestyle phantom "
        "hphantom vphantom raisebox parbox captionsetup hypersetup lstset tikzset graphicspath "
        "usepackage adjustbox scalebox rotatebox enlargethispage thanks",
        "*om",
    ),
    **_macros(
        "setlength addtolength setcounter addtocounter multicolumn resizebox rule fontsize",
        "*omm",
    ),
    **_macros("multirow", "omom"),
    **_macros("definecolor addcontentsline specialrule", "mmm"),
    **_macros("newcolumntype", "mom"),
    **_macros("newenvironment renewenvironment", "*moomm"),
}

# The declaration for text that is shown and never matched, as the key of a reference is.
NOT_WORDING = "claimsaside"

# Declarations, which hold to the end of their group, and their HTML tags.
STYLES = {
    **_each("em it itshape sl slshape", "em"),
    **_each("bf bfseries", "strong"),
    **_each("tt ttfamily", "code"),
    "claimsstruck": "del",
}

# Environments, and their HTML tags.
BLOCKS = {
    **{tag: tag for tag in ("h1", "h2", "h3", "h4")},
    **_each("itemize description compactitem thebibliography", "ul"),
    **_each("enumerate compactenum", "ol"),
    **_each("tabular tabularx tabulary longtable", "table"),
    **_each("abstract quote quotation", "blockquote"),
}
FORMULAS = {"equation", "align", "alignat", "gather", "multline", "eqnarray", "displaymath", "math"}
PICTURES = {"tikzpicture", "pgfpicture", "picture"}
ENVIRONMENT_SIGNATURES = {
    **_each("figure table algorithm algorithmic itemize enumerate description", "o"),
    **_each("tabular longtable array subfigure subtable multicols thebibliography", "om"),
    **_each("tabular* tabularx tabulary", "mom"),
    **_each("wrapfigure wraptable", "omom"),
    **_each("adjustbox alignat", "m"),
    "minipage": "ooom",
}

# These come with TeX, so a paper has no such file of its own.
DISTRIBUTED_INPUTS = ("glyphtounicode", "epsf", "xy", "pdfcolor", "insbox")

ACCENTS = frozenset("'`\"^~=.cHkruv")

_CONVERTER, _SYMBOLS = LatexNodes2Text(), get_default_latex_context_db()


@cache
def symbol(macro: str) -> str:
    r"""What a macro without arguments shows, such as the letter for \lambda. Empty if unknown."""
    if macro in "%\n\r":
        return macro.strip() or " "
    shown = getattr(_SYMBOLS.get_macro_spec(macro), "simplify_repl", None)
    return shown.replace("\xad", "") if isinstance(shown, str) and "%" not in shown else ""


@cache
def accented(accent: str, letter: str) -> str:
    return str(_CONVERTER.latex_to_text(rf"\{accent}{{{letter}}}"))
