"""Claims that cite a source text."""

import pytest

from experiments import normal
from pytest_claims import ClaimError, Session, trial
from pytest_claims.texts.files import MAX_BYTES
from pytest_claims.texts.source import SourceText

TEXT = """A <b>paper</b>

Our method gains over 3 points, and it's
"robust" to non-zero noise of 2.5 units.

Nobody has checked this: <script>window.hacked = 1</script>. The baseline fails.
"""
CLAIMS = '''
@pytest.mark.cites("gains over 3 points", "it's \\"robust\\"")
def test_gain(claim):
    """It gains."""
    claim.greater(trial(lambda seed: log_call("ran") or normal(seed=seed, mean=9)), 3)

@pytest.mark.claim_left_out("too slow")
@pytest.mark.cites("baseline fails")
def test_later(claim):
    pass
'''


def source(folder, text, name="paper.md"):
    (folder / name).write_bytes(text.encode())
    return SourceText(folder / name)


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("a.txt", "it\u2019s \u201cgood\u201d\r\n   enough", 'it\'s "good" enough'),
        ("a.txt", "cafe\u0301\u00a0noir", "caf\u00e9 noir"),
        ("a.txt", "13 points and 3 points", "3 points"),
        ("a.txt", "这个方法更好一些", "方法更好"),
        ("a.md", "> gains <!-- claim: g -->5.0\n> points<!-- /claim -->.", "gains 5.0 points"),
        ("a.tex", "``gains''~\\claim{g}{5\\%} % gains\nmore", '"gains" 5% more'),
        ("a.tex", r"gains 5\% more", r"5\% more"),
        ("a.tex", r"at $\lambda \geq 1$ and $p<0.05$", "λ ≥ 1 and p < 0.05"),
    ],
)
def test_a_phrase_is_found(tmp_path, name, text, phrase):
    start, end = source(tmp_path, text, name).find(phrase)
    assert start < end


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("a.txt", "it regains", "gains"),
        ("a.txt", "a non-significant gain", "significant gain"),
        ("a.txt", "2.5 points", "5 points"),
        ("a.txt", "of -5 points", "5 points"),
        ("a.txt", "scores 89.5", "scores 89"),
        ("a.txt", "is 0.835", "0.83"),
        ("a.md", "<!-- it gains -->", "it gains"),
        ("a.tex", "x % it gains", "it gains"),
    ],
)
def test_a_part_of_a_word_or_a_comment_is_no_match(tmp_path, name, text, phrase):
    with pytest.raises(ClaimError, match="does not have the words"):
        source(tmp_path, text, name).find(phrase)


def test_a_phrase_that_stands_twice_names_its_lines(tmp_path):
    with pytest.raises(ClaimError, match="more than once: on line 1, line 3"):
        source(tmp_path, "it gains\n\nand it\ngains").find("it gains")


def test_a_paragraphs_digest_follows_only_its_words(tmp_path):
    def digest(text):
        found = source(tmp_path, text)
        return found.paragraph_digest(found.find("gains over"))

    saved_otherwise = "\ufeff" + TEXT.replace("\n", "\r\n").replace("'", "\u2019")
    assert digest(TEXT) == digest(saved_otherwise) == digest(TEXT.replace("baseline", "rival"))
    assert digest(TEXT) != digest(TEXT.replace("2.5", "3.5"))


def test_an_edited_phrase_is_an_error_before_any_trial(project):
    project.write(CLAIMS)
    source(project.path, TEXT.replace("over 3", "over 4"))
    run = project.run("--claims-source=paper.md")
    assert (run.verdicts, project.calls()) == ({"gain": "error"}, [])
    assert 'nearest passage is on line 3: "gains over 4 points,"' in run.claims["gain"]["message"]
    assert "--claims-source=paper.md" in run.claims["gain"]["command"]
    assert project.run().code == 0
    assert not (project.path / "claims-report/source.html").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "can't be read"), (b"%PDF\xff\xfe", "not UTF-8 text"), (MAX_BYTES + 1, "20 MB")],
)
def test_a_bad_source_is_refused(project, content, words):
    project.write(CLAIMS)
    if content:
        (project.path / "paper.md").write_bytes(bytes(content))
    run = project.run("-o", "claims_source=paper.md", agree=False)
    assert (run.code, words in run.text) == (pytest.ExitCode.USAGE_ERROR, True)
    assert (project.calls(), run.record["run"]["complete"]) == ([], False)


def test_a_session_records_a_missing_phrase_even_if_it_is_caught(folder):
    source(folder, TEXT)
    with Session(source="paper.md") as session:
        session.claim("It gains.", cites="gains over").greater(trial(normal, mean=9), 0)
        with pytest.raises(ClaimError, match="nearest passage"):
            session.claim("It loses.", cites=["loses over 3"])
    assert [claim.verdict for claim in session.record.claims] == ["supported", "error"]


def test_compare_lists_changed_paragraphs_and_statements(folder, command):
    for name, text in {"old": TEXT, "new": TEXT.replace("2.5", "9")}.items():
        source(folder, text)
        with Session(source="paper.md", report=name) as session:
            claim = session.claim(f"The {name} words.", key="gain", cites="gains over")
            claim.greater(trial(normal, mean=9), 0)
    code, text = command("compare", "old/report.json", "new/report.json")
    assert (code, 'the paragraph with "gains over" has changed' in text) == (0, True)
    assert 'it said "The old words."' in text
    assert "noise" not in (folder / "new/report.json").read_text()


def test_the_source_page(project, visit):
    project.write(CLAIMS)
    source(project.path, TEXT)
    assert project.run("--claims-source=paper.md").code == 0
    page = visit(project.path / "claims-report/source.html", viewport={"width": 360, "height": 700})
    assert "\n\n".join(page.locator(".text").all_text_contents()) == TEXT.strip()
    assert (page.locator("script, .text b").count(), page.evaluate("window.hacked")) == (0, None)
    assert page.locator("mark.supported").all_text_contents()[0] == "gains over 3 points"
    assert page.locator("mark.not-run").all_text_contents() == ["baseline fails"]
    assert "95% range" in page.inner_text(".notes")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.focus("mark a")
    page.keyboard.press("Enter")
    page.wait_for_url("**/report.html*")
    page.press(".claim:target .cites a >> nth=1", "Enter")
    assert page.text_content(":target + mark", timeout=5000).split() == ["it's", '"robust"']


def test_a_claim_beyond_the_source_does_not_confirm_its_words(folder):
    source(folder, TEXT)
    with Session(source="paper.md", report="out") as session:
        claim = session.claim("Another holds.", cites="baseline fails", beyond="A stand-in.")
        claim.greater(trial(normal, mean=9), 0)
    assert '<mark class="not-run last" title="beyond' in (folder / "out/source.html").read_text()
