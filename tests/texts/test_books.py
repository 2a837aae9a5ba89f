"""Notebooks, Quarto and MyST are read as their pages show them."""

import json
from pathlib import Path

import pytest

from pytest_claims import ClaimError, Session, recorded
from pytest_claims.record.files import load
from pytest_claims.reports import pages
from pytest_claims.texts.document import StyledText, wording_of_block
from pytest_claims.texts.source import SourceText

RUNS = [8, 9, 9.5, 8.7]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(folder):
    """The current folder counts as a part of the project, so each test has its own."""


def book(files):
    """Write the files, and read the first."""
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())
    return SourceText(next(iter(files)))


def seen(source):
    return " ".join("".join(map(wording_of_block, source.blocks)).split())


def shown(source):
    parts = [part for block in source.blocks for part in block]
    return " ".join(part.text for part in parts if isinstance(part, StyledText))


def cell(kind, text, tags=(), **fields):
    source = text.splitlines(keepends=True)
    return {"cell_type": kind, "metadata": {"tags": list(tags)}, "source": source, **fields}


def notebook(*cells):
    return json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": cells})


HIDDEN_IN_QUARTO = [
    "::: {.content-hidden}\nPRIVATE\n:::",
    "::: content-hidden\n::: {.callout-note}\nPRIVATE\n:::\nPRIVATE\n:::",
    "::: {.callout-tip title='PRIVATE'}\n:::: {#a .content-hidden} ::::\nPRIVATE\n::::\n:::",
    '::: {.content-hidden when-format="html"}\n```\n:::\n```\nPRIVATE\n:::',
    "::: {.content-hidden unless-format='pdf'}\n- PRIVATE\n:::",
    "::: {.content-visible when-format=pdf}\nPRIVATE\n:::",
    '::: {.content-visible when-profile="teacher"}\nPRIVATE\n:::',
    '::: {.content-hidden when-meta="is_exam"}\nPRIVATE\n:::',
    "::: {.hidden}\n{{< include _private.qmd >}}\n:::",
    "::: notes\nPRIVATE\n:::",
    '[*PRIVATE* [x](y)]{.content-visible when-format="pdf"}',
    "```{.python .content-hidden}\nPRIVATE\n```",
    "```{python}\n#| include: false\n#| fig-cap: PRIVATE\nPRIVATE\n```",
    "```{r}\n#| label: a\n#| echo: false\nPRIVATE\n```",
    "```{r setup, include = FALSE}\nPRIVATE\n```",
    "```{r, echo=F}\nPRIVATE\n```",
    "```{r}\n#| echo: !expr is_teacher\nPRIVATE\n```",
    "```{r}\n#| echo:false\nPRIVATE\n```",
    "```{r, include=FALSE}\nknitr::opts_chunk$set(echo = FALSE)\n```\n```{r}\nPRIVATE\n```",
    '```{r, include=FALSE}\nx <- "\n  ```\n  PRIVATE"\n```',
    "```{=html}\n<b>PRIVATE</b>\n```",
    "<!--\n{{< include _private.qmd >}}\n-->",
]
HIDDEN_IN_MYST = [
    "% PRIVATE <!-- never closed\n% PRIVATE",
    "```{note}\n:name: PRIVATE\n% PRIVATE\n```",
    "(PRIVATE)=",
    "```{code-cell} python\n:tags: [remove-cell]\nPRIVATE\n```",
    "```{code-cell}\n---\ntags:\n  - remove-input\n---\nPRIVATE\n```",
    ':::{code-cell}\n:tags: ["hide-input"]\nPRIVATE\n:::',
    '+++ {"tags": ["remove-cell"]}\n\nPRIVATE\n\n+++',
    "```{only} latex\nPRIVATE\n```",
    "```{comment}\nPRIVATE\n```",
    "```{raw} html\nPRIVATE\n```",
    "% ```{include} _private.qmd\n% ```",
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "hidden"),
    [("a.qmd", text) for text in HIDDEN_IN_QUARTO] + [("a.md", text) for text in HIDDEN_IN_MYST],
)
def test_what_a_book_hides_is_neither_cited_nor_shown(name, hidden, line_end):
    text = f"---\ntitle: PRIVATE\n---\nBefore.\n{hidden}\nAfter.".replace("\n", line_end)
    source = book({name: text, "_private.qmd": "PRIVATE"})
    assert (seen(source), "PRIVATE" in shown(source)) == ("Before. After.", False)


@pytest.mark.parametrize(
    ("name", "written", "read"),
    [
        ("a.qmd", '::: {.content-hidden when-format="pdf"}\nWeb.\n:::', "Web."),
        ("a.qmd", '[Web]{.content-visible when-format="html"} [too]{.mark}', "Web too"),
        ("a.qmd", "# Head {#sec-a .unnumbered}\n% of it", "Head % of it"),
        ("a.qmd", "```{r}\n#| label: a\nx <- 1\n```", "x <- 1"),
        ("a.qmd", "```{r}\n#| echo: false\n#| fig-cap: It *falls*.\nplot()\n```", "It falls."),
        ("a.qmd", "![It *falls*.](a.png){#fig-a width=50%}", "It falls."),
        ("a.qmd", "It^[Mostly.] wins[^1]\\index{a}.\n\n[^1]: Or not.", "It wins. Mostly. Or not."),
        ("a.qmd", "```\n{{< include gone.qmd >}}\n```", "{{< include gone.qmd >}}"),
        ("a.qmd", "```{r}\na\n ```\nb\n```{r, echo=F}\nPRIVATE\n```", "a b"),
        ("a.md", ":::{tip} Title\n:class: dropdown\n\nIt *wins*.\n:::", "Title It wins."),
        ("a.md", "```{figure} a.png\n:name: a\nIt falls.\n```", "It falls."),
        ("a.md", "```{only} html\nWeb.\n```", "Web."),
        ("a.md", "{term}`Bias` and {ref}`its cure <cure>`", "Bias and its cure"),
        ("a.md", "\\% of $5 to $10, $HOME or $PATH, @ann", "% of $5 to $10, $HOME or $PATH, @ann"),
        ("a.md", "$$\n\\frac{a}{b} % why\n$$", "a/b"),
        ("a.md", "$\\input{a.md}$", "\\input{a.md}"),
        ("a.md", "---\n# Head\n---", "Head"),
    ],
)
def test_what_a_book_shows_is_read(name, written, read):
    assert seen(book({name: written})) == read


@pytest.mark.parametrize(
    "settings",
    [
        {"book/part/a.qmd": "---\nexecute:\n  echo: false\n---\n"},
        {"book/part/a.qmd": "---\nknitr:\n  opts_chunk:\n    echo: false\n---\n"},
        {"book/_quarto.yml": "execute:\n  echo: false"},
        {"book/_quarto.yml": "execute:\n  echo: true", "book/part/_metadata.yml": "echo: false"},
    ],
)
def test_the_books_settings_hide_code_unless_a_cell_overrides_them(settings):
    files = {"book/part/a.qmd": "", **settings}
    files["book/part/a.qmd"] += "```{r}\nPRIVATE\n```\n```{r}\n#| echo: true\nopen\n```"
    assert shown(book(files)).strip() == "open"


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("a.qmd", "uses $k$-fold splits", "uses k-fold splits"),
        ("a.qmd", "uses $k$-fold splits", "uses $k$-fold"),
        ("a.qmd", "uses $k$-fold splits", "uses \N{MATHEMATICAL ITALIC SMALL K}-fold"),
        ("a.qmd", "falls by $-12$ points", "by \N{MINUS SIGN}12 points"),
        ("a.qmd", r"at $\lambda \le 0.5$ it", "at λ≤0.5 it"),
        ("a.qmd", r"at $\lambda \le 0.5$ it", "at lambda <= 0.5 it"),
        ("a.qmd", r"a $\lambda$ of 1", r"a \lambda of 1"),
        ("a.qmd", r"an $R^{2}$ of $10^{-3}$", "an R² of 10⁻³"),
        ("a.qmd", r"is $3\times$ $O(n \log n)$ in $\hat{y}_i$", "is 3x O(n log n) in ŷ_i"),
        ("a.qmd", "3--5 points --- or so...", "3\N{EN DASH}5 points\N{EM DASH}or so…"),
        ("a.qmd", "3--5 points --- or so", "3-5 points -- or so"),
        ("a.md", "it wins\N{EM DASH}5 times", "5 times"),
        ("a.qmd", r"an $L_2$ norm of $\epsilon$", "an L2 norm of \N{GREEK SMALL LETTER EPSILON}"),
        ("a.qmd", "so $b_{t+1}$ grows", "so b_{t+1} grows"),
        ("a.qmd", r"so $\log_{10} \bar{x_1}$ is", "so log_10 x\N{COMBINING MACRON}_1 is"),
        ("a.qmd", "call `fit(x)` first", "call fit(x) first"),
        ("a.qmd", "as @fig-a and @sec-b show", "as Figure 2.1 and Section 3 show"),
        ("a.qmd", "it wins [@lee; @kim].", "it wins (Lee 2020; Kim et al. 2021)."),
        ("a.qmd", "it wins [@lee].", "it wins."),
        ("a.qmd", "as @lee found", "as Lee and Kim (2020) found"),
        ("a.qmd", "all `r nrow(x)` runs", "all 30 runs"),
        ("a.qmd", "all `r nrow(x)` runs", "all `r nrow(x)` runs"),
        ("a.qmd", "gains `{python} gain`% here", "gains 4.5% here"),
        ("a.qmd", 'a low `r index("test error")` is good', "low test error is good"),
        ("a.Rmd", r"see Figure \@ref(fig:a) here", "see Figure 2 here"),
        ("a.md", "by {eq}`a` and {numref}`b`, {math}`x=1`", "by (3) and Fig. 2, x = 1"),
        ("a.tex", r"falls by $-12$ points", "by \N{MINUS SIGN}12 points"),
        ("a.tex", r"by \SI{10}{\percent} in \qty{3}{\milli\second}", "by 10% in 3 ms"),
        ("a.tex", r"Table~\ref{a} agrees \cite{b} too", "Table 2 agrees [12] too"),
        ("a.tex", r"\def\x{\lambda}with \x = 1", "with λ = 1"),
    ],
)
def test_a_phrase_is_found_as_a_reader_would_type_it(name, text, phrase):
    start, end = book({name: text}).find(phrase)
    assert start < end


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("a.qmd", "falls by $-12$ points", "12 points"),
        ("a.qmd", "falls by $12$ points", "by -12 points"),
        ("a.qmd", "of $10^3$ runs", "of 103 runs"),
        ("a.qmd", "gains 3--5 points", "5 points"),
        ("a.qmd", r"at $\lambda \le 1$", "lambda >= 1"),
        ("a.qmd", "it is `r verdict` here", "it is better here"),
        ("a.qmd", "it wins by `r gain`", "wins by 5"),
        ("a.qmd", "see @fig-a", "Figure 2"),
        ("a.qmd", "all ~~`r n`~~ runs", "all 30 runs"),
        ("a.tex", r"found by \cite{a}", "found by 5"),
    ],
)
def test_other_words_or_numbers_are_no_match(name, text, phrase):
    with pytest.raises(ClaimError, match="does not have the words"):
        book({name: text}).find(phrase)


def test_a_phrase_after_generated_text_is_marked_where_it_stands():
    source = book({"a.qmd": '`r f("a long string")` @fig-a. Then all `r n` runs end. Done.'})
    start, end = source.find("all 30 runs")
    assert wording_of_block(source.blocks[0])[start:end] == "all  runs"


def test_twocolumn_leaves_no_brackets():
    text = "\\twocolumn[\n\\icmltitle{Head}\n\n\\icmlauthor{Ann}{a}\\vskip 0.3in\n]\nIt wins."
    assert seen(book({"a.tex": text})) == "Head Ann It wins."


def test_quartos_includes_are_followed_and_filled(command):
    marker = "<!-- claim: gain | number -->?<!-- /claim -->"
    include = '{{< include "/_c.md" >}}'
    source = book(
        {
            "book/one/a.qmd": "Start.\n\n{{< include ../parts/_b.qmd >}}\n\nEnd.",
            "book/_quarto.yml": "",
            "book/parts/_b.qmd": f"---\na: b\n---\nIt gains {marker}.\n\n{include}",
            "book/_c.md": "\nIt gains -- twice.",
        }
    )
    assert seen(source) == "Start. It gains ?. It gains \N{EN DASH} twice. End."
    with pytest.raises(ClaimError, match=r"line 4 of _b\.qmd, line 2 of _c\.md"):
        source.find("It gains")
    with Session(report="out") as session:
        session.claim("It gains.").measure(recorded([1, 2, 3]), label="gain")
    assert command("fill", "out/report.json", "book/one/a.qmd")[0] == 0
    assert seen(SourceText("book/one/a.qmd")).startswith("Start. It gains 2")


@pytest.mark.parametrize(
    ("options", "read"),
    [
        ("", "one two 7 four"),
        (":start-after: <!-- from -->\n:end-before: four\n", "two 7"),
        ("---\nstart-at: two\nend-at: two\n---\n", "two"),
        (":start-line: 1\n:end-line: -1\n", "two 7"),
        (":lines: 1,3-\n", "one 7 four"),
        (":literal:\n", ""),
    ],
)
def test_mysts_include_takes_only_the_chosen_part(options, read):
    part = "one\n<!-- from -->two\n<!-- claim: x -->7<!-- /claim -->\nfour\n"
    source = book({"a.md": f"```{{include}} parts/b.md\n{options}```", "parts/b.md": part})
    assert seen(source) == read
    markers = [(part[marker.start], marker.place.line) for marker in source.documents[0].markers]
    assert markers == ([("7", 3)] if "7" in read else [])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.qmd": "\n{{< include gone.qmd >}}"}, r"a.qmd, line 2: There is no file for .*gone"),
        ({"a.md": "```{include} gone.md\n```"}, r"There is no file for \{include\} gone.md"),
        ({"a.qmd": "{{< include b.qmd >}}", "b.qmd": "{{< include a.qmd >}}"}, "b.qmd.* circular"),
        ({"a.md": "```{include} b.md\n:end-before: x\n```", "b.md": "y"}, "not in that file"),
        ({"a.md": "```{include} b.md\n:lines: x\n```", "b.md": "y"}, "as in 1,3,5-10"),
        ({"a.md": "```{include} b.ipynb\n```", "b.ipynb": notebook()}, "not Markdown"),
        ({"a.qmd": "```{r}\n1\n```", "_quarto.yml": "a: ["}, "_quarto.yml is not valid YAML"),
        ({"a.md": "```{note}\n" * 200}, "nested beyond the limit"),
        ({"a.ipynb": '{"cells": ['}, "a.ipynb is not a valid notebook"),
        ({"a.ipynb": notebook({"cell_type": "code"})}, r"`source` - at `\$.cells\[0\]`"),
        ({"a.ipynb": '{"nbformat": 3, "worksheets": []}'}, "Open it in Jupyter and save it"),
    ],
)
def test_a_book_that_cannot_be_read_is_refused_by_name(files, words):
    with pytest.raises(ClaimError, match=words):
        book(files)


@pytest.mark.parametrize("name", ["../other.md", "link.md"])
def test_an_include_stays_within_the_project(monkeypatch, name):
    book({"other.md": "It is here.", "book/a.qmd": f"{{{{< include {name} >}}}}"})
    Path("book/link.md").symlink_to("../other.md")
    monkeypatch.chdir("book")
    with pytest.raises(ClaimError, match="leads out of the project"):
        SourceText("a.qmd")
    Path("../.git").mkdir()
    assert seen(SourceText("a.qmd")) == "It is here."


def test_a_text_is_read_again_only_if_its_files_have_changed():
    first = book({"a.qmd": "{{< include b.qmd >}}", "b.qmd": "```{r}\nx <- 1\n```"})
    assert SourceText("a.qmd").documents[0] is first.documents[0]
    Path("b.qmd").write_text("```{r}\nx <- 2\n```")
    assert seen(SourceText("a.qmd")) == "x <- 2"
    Path("_quarto.yml").write_text("execute:\n  echo: false")
    assert seen(SourceText("a.qmd")) == ""


LESSON = notebook(
    cell("raw", "PRIVATE"),
    cell("markdown", "# Lesson\n\nWith $ k = 5 $, it *gains*.\n% PRIVATE"),
    cell(
        "code",
        "# it gains\nprint('<b>')",
        outputs=[{"output_type": "stream", "text": "PRIVATE", "odd": float("nan")}],
    ),
    cell("markdown", "PRIVATE", tags=["remove-cell"]),
    cell("code", "PRIVATE", tags=["remove_input"]),
    cell("code", "#| include: false\nPRIVATE"),
    {"cell_type": "markdown", "source": "So\nit holds, and it holds."},
)


def test_a_notebook_is_cited_in_its_markdown_and_shown_without_outputs(folder, visit, command):
    source = book({"a.ipynb": LESSON})
    with pytest.raises(ClaimError, match="more than once: on line 2 of cell 7"):
        source.find("it holds")
    with Session(source="a.ipynb", report="out") as session:
        session.claim("It gains.", cites=["With k=5", "it gains"]).greater(recorded(RUNS), 0)
    page = visit(folder / "out/source.html")
    assert page.inner_text(".text h1") == "Lesson"
    assert page.locator(".text pre").all_inner_texts() == ["# it gains\nprint('<b>')"]
    assert "".join(page.locator("mark").all_inner_texts()) == "With k = 5it gains"
    assert page.inner_text(".place") == "line 3 of cell 2"
    assert ("PRIVATE" in page.content(), "cell_type" in page.content()) == (False, False)
    code, message = command("fill", "out/report.json", "a.ipynb")
    assert (code, "is a notebook, which fill does not write" in message) == (2, True)


def test_a_notebooks_front_matter_hides_its_code():
    settings = cell("raw", "---\nexecute:\n  echo: false\n---")
    assert shown(book({"a.ipynb": notebook(settings, cell("code", "PRIVATE"))})) == ""


@pytest.mark.parametrize("has_edition", [True, False])
def test_a_paragraph_that_older_rules_have_read_is_not_called_edited(folder, command, has_edition):
    source = book({"a.tex": r"It gains at $\lambda = 1$."})
    with Session(source="a.tex", report="out") as session:
        session.claim("It gains.", cites="It gains").greater(recorded(RUNS), 0)
    earlier = json.loads((folder / "out/report.json").read_text())
    citation = earlier["claims"][0]["cites"][0]
    citation["paragraph"] = "another digest"
    if not has_edition:  # as in the records of earlier releases
        del citation["wording_edition"]
    (folder / "earlier.json").write_text(json.dumps(earlier))

    page = pages.source_page(load(folder / "earlier.json"), source)
    _, comparison = command("compare", "earlier.json", "out/report.json")
    assert ("has changed since the run" in page) == has_edition
    assert ('the paragraph with "It gains" has changed' in comparison) == has_edition


def test_a_run_reads_its_text_once(project):
    project.write("""
        import gc
        from pytest_claims.texts.document import Document

        @pytest.mark.cites("It gains")
        def test_it(claim):
            claim.greater(trial(normal, mean=9), 0)
            assert sum(isinstance(item, Document) for item in gc.get_objects()) == 1
    """)
    (project.path / "a.md").write_text("It gains.")
    assert project.run("--claims-source=a.md").code == 0


@pytest.mark.parametrize(
    ("name", "include"), [("a.tex", r"\input{out/t.md}"), ("a.qmd", "{{< include out/t.md >}}")]
)
def test_an_included_file_that_the_run_writes_is_not_read(folder, name, include):
    (folder / name).write_text(f"It gains.\n\n{include}")
    for _ in ("missing", "out of date"):
        with Session(source=name, report="out") as session:
            session.claim("It gains.", cites="It gains").greater(recorded(RUNS), 0)
        assert "OLD TABLE" not in (folder / "out/source.html").read_text()
        (folder / "out/t.md").write_text("OLD TABLE")
    assert seen(SourceText(name, reports_folder=folder)) == "It gains. OLD TABLE"
