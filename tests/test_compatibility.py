"""A program written against the first release, cd132db, still gives the verdicts it gave then.

`data/first-release.json` holds the two records that cd132db wrote for the runs below.
"""

import json

import pytest

from harness import ROOT

CONFIGURATION = """
[pytest]
claims_seed = 0
claims_alpha = 0.002
claims_max_seeds = 50
claims_report = claims-report
claims_history = nights
claims_reuse = false
claims_allow_inconclusive = false
claims_threads = 1
"""
OPTIONS = (
    "--claims-seed=0 --claims-alpha=0.005 --claims-max-seeds=30 --claims-report=claims-report "
    "--claims-history=nights --claims-reuse --claims-allow-inconclusive -n 2"
)

# Present in both, but free to differ: times, the machine, and sentences.
FREE = {
    *("id", "started", "seconds", "cpu_seconds", "environment", "svg", "args"),
    *("message", "error", "command", "replay", "warnings", "error_bound"),
}
# Support now reads more seeds. Those of then come first, and these fields follow from them all.
GROWN, OF_THE_SAMPLE = (
    {"seeds", "values"},
    {"estimate", "interval", "means", "more_seeds", "trials"},
)


def assert_still_holds(then, now, path=""):
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{path}/{name}"
            if name in GROWN:
                assert_still_holds(value, now[name][: len(value)], f"{path}/{name}")
            elif name not in FREE | OF_THE_SAMPLE:
                assert_still_holds(value, now[name], f"{path}/{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for position, pair in enumerate(zip(then, now, strict=True)):
            assert_still_holds(*pair, f"{path}/{position}")
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then), path


def test_the_first_releases_program(project, command):
    project.copy("first_release")
    project.pytester.makeini(CONFIGURATION)
    records = [project.run().record, project.run(*OPTIONS.split(), fresh=True).record]
    assert_still_holds(json.loads((ROOT / "tests/data/first-release.json").read_text()), records)

    replay = project.run("--claims-replay=3", "--claims-dask=unused", "-k", "finding", agree=False)
    assert f"= {records[0]['claims'][2]['checks'][0]['values'][3]!r}" in replay.text
    report = "claims-report/report.json"
    assert command("report", report, "--out", "again", "--history", "nights")[0] == 0
    assert command("compare", report, report, "--markdown", "changes.md")[0] == 0
    assert command("history", "nights", "--out", "nights.html")[0] == 0
