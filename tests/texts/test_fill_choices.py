"""`pytest-claims fill` on the choices of `best_of`."""

import pytest

from harness import QUICK
from pytest_claims import Session, best_of, recorded

RUNS = recorded(
    {
        "seed": range(5),
        "small_net": [0.80, 0.82, 0.81, 0.83, 0.80],
        "large_net": [0.90, 0.92, 0.91, 0.93, 0.94],
        "huge_net": [0.95, None, 0.91, 0.93, 0.94],
    },
    by="seed",
)
CANDIDATES = {
    name: RUNS[name].named("accuracy", "%") for name in ("small_net", "huge_net", "large_net")
}


@pytest.fixture
def fill(folder, command):
    """Fills one marker of a LaTeX file. Gives the exit code, and the value or else the message."""
    tuned = best_of(CANDIDATES, seeds=2, label="network")
    worst = best_of(CANDIDATES, seeds=2, best="lowest")
    with Session(report="out", **QUICK) as session:
        session.claim("One.").measure(tuned, label="level")
        session.claim("Two.").measure(tuned, worst, label="gain")

    def fill_marker(name):
        start = rf"\claim{{{name}}}{{"
        (folder / "paper.tex").write_text(start + "?}")
        code, output = command("fill", "out/report.json", "paper.tex")
        value = (folder / "paper.tex").read_text().removeprefix(start).removesuffix("}")
        return code, output if code else value

    return fill_marker


def test_a_choice_that_two_claims_share_is_filled_by_its_label(fill):
    values = {
        "network": r"large\_net",
        "network | score": r"91.0\%",
        "network | scores": (
            r"91.0\% for large\_net; 81.0\% for small\_net; huge\_net diverged on 1 of 2"
        ),
        "network | seeds": "2",
        "level | chosen": r"large\_net",
    }
    assert {name: fill(name) for name in values} == {
        name: (0, value) for name, value in values.items()
    }


def test_a_check_with_two_choices_asks_for_a_label(fill):
    code, message = fill("gain | chosen")
    assert (code, "rests on 2 choices" in message) == (2, True)
