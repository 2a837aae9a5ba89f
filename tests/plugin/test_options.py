"""Options and configuration keys."""

import pytest

from harness import HOLDS
from pytest_claims.plugin.options import read_settings


def test_the_command_line_beats_the_check_which_beats_the_configuration(project):
    project.pytester.makeini(
        "[pytest]\nclaims_alpha = 0.02\nclaims_max_seeds = 30\nclaims_seed = 4"
    )
    project.write("""
        def test_it(claim):
            claim.less(trial(normal), 9)
            claim.less(trial(normal), 9, alpha=0.01, max_seeds=20)
    """)

    def limits(*args):
        run = project.run(*args)
        checks = run.claims["it"]["checks"]
        return run.record["run"]["seed"], [(c["alpha"], c["max_seeds"]) for c in checks]

    assert limits() == (4, [(0.02, 30), (0.01, 20)])
    forced = limits("--claims-alpha=0.03", "--claims-max-seeds=40", "--claims-seed=0")
    assert forced == (0, [(0.03, 40), (0.03, 40)])


def test_a_random_block_is_printed_and_the_same_on_all_workers(project):
    project.write(HOLDS + HOLDS.replace("test_holds", "test_again"))
    run = project.run("-n", "2", "--claims-seed=random")
    block = run.record["run"]["seed"]
    assert block != 0
    assert f"Seed block {block}." in run.text
    assert run.values("holds") == run.values("again")
    assert project.run(f"--claims-seed={block}").evidence == run.evidence


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--claims-seed=abc"], "--claims-seed takes a non-negative integer or the word random"),
        (["--claims-seed=-1"], "--claims-seed takes a non-negative integer"),
        (["--claims-alpha=nan"], "--claims-alpha takes a number above 0"),
        (["--claims-max-seeds=3"], "--claims-max-seeds takes an integer from 8"),
        (["--claims-replay=x"], "--claims-replay takes one seed"),
        (["-o", "claims_alpha=0,05"], "claims_alpha takes a number above 0 and below 0.5, such as"),
        (["-o", "claims_reuse=perhaps"], "claims_reuse takes true or false"),
    ],
)
def test_a_bad_option_is_a_usage_error(project, args, message):
    with pytest.raises(pytest.UsageError, match=message):
        project.pytester.parseconfigure(*args)


def test_a_bad_option_stops_a_parallel_run(project):
    run = project.run("--claims-max-seeds=3", "-n", "2", agree=False)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert "--claims-max-seeds takes an integer from 8" in run.text


@pytest.mark.parametrize("table", ["tool.pytest", "tool.pytest.ini_options"])
def test_toml_settings_may_be_numbers(project, table):
    if table == "tool.pytest" and pytest.version_tuple < (9,):
        pytest.skip("pytest reads this table from 9.0")
    (project.path / "tox.ini").unlink()
    project.pytester.makepyprojecttoml(f"[{table}]\nclaims_alpha = 0.02\nclaims_reuse = true")
    config = project.pytester.parseconfig()
    settings = read_settings(config, config.option)
    assert (settings.alpha, settings.reuse) == (0.02, True)


def test_the_plugin_can_be_turned_off_by_name(project, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.delenv("PYTEST_PLUGINS")
    project.write(HOLDS)
    assert "fixture 'claim' not found" in project.run("-p", "no:claims", agree=False).text
    project.write('pytest_plugins = ["pytest_claims.plugin"]', "conftest.py", prelude="")
    assert project.run().verdicts == {"holds": "supported"}


def test_a_run_can_go_back_to_the_default_least_number(project):
    project.write(HOLDS)
    assert len(project.run("-o", "claims_min_seeds=default").values("holds")) == 30
