"""Markdown and LaTeX are read as their readers see them."""

import pytest

from pytest_claims import ClaimError, Session, recorded
from pytest_claims.texts.document import StyledText, wording_of_part
from pytest_claims.texts.source import SourceText

MAIN = r"""\documentclass{article} % PRIVATE
\input{macros}
\input{glyphtounicode}
\title{A \emph{good} paper\thanks{PRIVATE}}
\author{PRIVATE}
\begin{document}
\input{parts/intro}
\include{parts/results}
\end{document}
PRIVATE \claim{left over}{}
"""
MACROS = r"""\newcommand{\claim}[2]{#2}
\newcommand{\ours}{Foo\-Net\xspace}
\newcommand{\alice}[1]{}
\newcommand{\be}{\begin{equation}}\def\ee{\end{equation}}
\newcolumntype{C}{>{$}c<{$}}
\newif\ifdraft \draftfalse
\makeatletter\def\paragraph{\@startsection{paragraph}{4}}\makeatother
"""


def files(folder, **texts):
    for name, text in texts.items():
        (path := folder / name.replace("__", "/").replace("_", ".")).parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    return folder / next(iter(texts)).replace("_", ".")


def paper(folder, intro="", results=""):
    parts = {"parts__intro_tex": intro, "parts__results_tex": results}
    return SourceText(files(folder, main_tex=MAIN, macros_tex=MACROS, **parts))


def seen(source):
    return " ".join(
        "".join(wording_of_part(part) for block in source.blocks for part in block).split()
    )


def outline(source):
    def shown(part):
        if isinstance(part, StyledText):
            return part.text
        return f"<{part.name}>" if part.is_start else f"</{part.name}>"

    return "".join(shown(part) for block in source.blocks for part in block)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("written", "read"),
    [
        (
            r"\ours \emph{wins} {\bf by} \textcolor{red}{far}, as \ours.",
            "FooNet wins by far, as FooNet.",
        ),
        (
            r"gains~\cite[p.~3]{x} over $5\pm1\%$ \alice{PRIVATE}\todo[inline]{PRIVATE}",
            "gains over 5±1%",
        ),
        ("it % PRIVATE\n  wins\\footnote{Mostly.} here\n\nnext", "it wins here Mostly. next"),
        (r"a \iffalse PRIVATE \ifx\a\b } \fi \else b \fi c", "a b c"),
        (r"\ifdraft PRIVATE \else a \fi \if0 PRIVATE \fi \iftrue b \else PRIVATE \fi", "a b"),
        ("a \\sout{struck} \\begin{comment}\nPRIVATE\n\\end{comment} b", "a b"),
        (r"\url{a%20b} and \href{a%20b}{this} \verb|%{| too", "a%20b and this %{ too"),
        (r"na\"ive caf\'{e} $\lambda \geq 1$ ``so'' 1--2", "naïve café λ ≥ 1 “so” 1\u20132"),
        (r"\excludecomment{x}\begin{x}\begin{y}\end{y} PRIVATE\end{x} a", "a"),
        (r"\begin{code}\documentclass{}\begin{document}\end{document}\end{code} a", "a"),
        (r"\be x \ee \paragraph{Head.} text\label{PRIVATE}", "x Head. text"),
        (r"\begin{tikzpicture}\draw (0,0);\end{tikzpicture} a \endinput PRIVATE", "a"),
        (r"\def\loop{\loop}\loop \newcommand{\st}{s.t.}\st{} x", "s.t. x"),
        (r"\newcommand{\x}[2][one]{#1 #2}\x{two}, \x[three]{four}", "one two, three four"),
    ],
)
def test_latex(tmp_path, written, read, line_end):
    source = paper(tmp_path, written.replace("\n", line_end))
    assert seen(source) == f"A good paper {read}"
    assert ("PRIVATE" in outline(source), source.documents[0].markers) == (False, [])


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("It **gains _a_** [lot](http://PRIVATE) &amp; `more`", "It gains a lot & more"),
        ("---\ntitle: PRIVATE\n---\n# Head\n[//]: # (PRIVATE)", "Head"),
        ("a <!-- PRIVATE -- `\n\n# x\n--> b <!-- PRIVATE", "a b"),
        ("a ~~struck~~ <del>struck</del> <b>b</b>", "a b"),
        ("```{note}\nIt *wins* <!-- PRIVATE -->\n```", "It wins"),
        ("<!-- claim: x -->5<!-- /claim --> is *it*", "5 is it"),
        ("<div>\n<!-- PRIVATE -->\ntext</div>\n\n`<!-- code -->`", "text <!-- code -->"),
    ],
)
def test_markdown(tmp_path, written, read, line_end):
    source = SourceText(files(tmp_path, a_md="\ufeff" + written.replace("\n", line_end)))
    assert (seen(source), "PRIVATE" in outline(source)) == (read, False)


def test_both_formats_give_the_same_blocks(tmp_path):
    latex = r"""\section*{Head}
\begin{itemize}[nosep]\item one\item two\end{itemize}
\begin{tabular}{@{}lr@{}}\toprule &b\\ \cmidrule(lr){1-2}
\multicolumn{1}{c}{c}&\makecell{d\\e}\\[1ex]
\bottomrule\end{tabular}"""
    markdown = "## Head\n- one\n- two\n\n||b|\n|-|-|\n|c|d e|"
    expected = (
        "<h2>Head</h2><ul><li>one</li><li>two</li></ul>"
        "<table><tr><td></td><td>b</td></tr><tr><td>c</td><td>d e</td></tr></table>"
    )
    found = [
        outline(SourceText(files(tmp_path, **x))) for x in ({"a_tex": latex}, {"a_md": markdown})
    ]
    assert [text.replace("th>", "td>").replace("\n", " ") for text in found] == [expected] * 2


def test_a_phrase_is_found_in_an_included_file_with_or_without_its_markup(tmp_path):
    source = paper(tmp_path, "It wins.", "\n\n\\ours gains \\emph{over}\n$5\\%$. It wins.")
    assert source.find("FooNet gains over 5%")[1] == source.find(r"\emph{over} $5\%$")[1]
    with pytest.raises(ClaimError, match=r"line 1 of intro\.tex, line 4 of results\.tex"):
        source.find("It wins")


def test_several_sources_and_one_that_another_includes(project):
    main = files(project.path, a_tex="It wins. \\input b", b_tex="It gains.")
    (project.path / "my notes.md").write_text("It *holds*.")
    project.write("""
        @pytest.mark.cites("It wins", "It gains", "It holds")
        def test_it(claim):
            claim.greater(trial(normal, mean=9), 0)
    """)
    names = "b.tex", "a.tex", "my notes.md"
    run = project.run(*(f"--claims-source={name}" for name in names), "-n", "2")
    assert (run.code, run.record["run"]["source"]) == (0, "a.tex, my notes.md")
    project.pytester.makeini("[pytest]\nclaims_source =\n  a.tex\n  my notes.md")
    assert project.run().code == 0
    project.write(
        '[tool.pytest.ini_options]\nclaims_source = ["a.tex", "my notes.md"]', "p.toml", ""
    )
    assert project.run("-c", "p.toml").code == 0
    with Session(source=[main, "my notes.md"]) as session:
        session.claim("It holds.", cites=["It gains", "It holds"]).greater(recorded([8, 9, 9.5]), 0)


DOUBLING = "".join(
    rf"\def\{a}{{\{b}\{b}}}"
    for a, b in zip("abcdefghijklmnopqrstuvwxy", "bcdefghijklmnopqrstuvwxyz", strict=True)
)


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        ({"a_tex": "\n\\input{gone}"}, r"a.tex, line 2: There is no file for \\input\{gone\}"),
        (
            {"a_tex": r"\input{b}", "b_tex": r"\input{a.tex}"},
            r"b.tex, line 1: .*a.tex\} is circular",
        ),
        ({"a_tex": r"x \iffalse y"}, r"\\iffalse has no \\fi"),
        ({"a_tex": "{" * 1_000_000}, "nested beyond the limit of 100"),
        ({"a_tex": r"\begin{quote}" * 200}, "nested beyond the limit of 100"),
        ({"a_tex": DOUBLING + r"\a"}, "expands beyond the limit"),
        ({"a_md": ">" * 200 + " lost"}, "nested beyond the limit of 100"),
    ],
)
def test_a_text_that_cannot_be_read_is_refused_by_name(tmp_path, texts, words):
    with pytest.raises(ClaimError, match=words):
        SourceText(files(tmp_path, **texts))


def test_a_file_may_be_included_twice(tmp_path):
    main = files(tmp_path, a_tex=r"\input{b} \input{b}", b_tex="x")
    assert seen(SourceText(main)) == "x x"
