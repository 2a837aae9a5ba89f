"""An experiment in a child behaves, for its author, as if it ran in the test."""

import logging
import os
import traceback
import warnings

import pytest

from experiments import log_call, normal
from harness import QUICK, calls
from pytest_claims import ClaimError, Session, sampled_from, trial

pytestmark = pytest.mark.forks


@pytest.fixture(params=[True, False], ids=["fork", "new interpreter"])
def claim(request, folder):
    with Session(fork=request.param, **QUICK) as session:
        yield session.claim("It holds.")


class Diverged(Exception):
    """It can't be unpickled, as many exceptions can't."""

    def __init__(self, step, loss):
        super().__init__(f"loss {loss} at step {step}")


def chatters(*, seed):
    print(f"seed {seed}")
    logging.getLogger("training").warning("logged %d", seed)
    warnings.warn(f"warned {seed}", FutureWarning, stacklevel=1)
    if seed == 2:
        try:
            {}["rate"]
        except KeyError as error:
            raise Diverged(7, "nan") from error
    return normal(seed=seed)


RAISES = chatters.__code__.co_firstlineno + 8


def test_prints_logs_warnings_and_the_exception_arrive(claim, capsys, caplog):
    with pytest.warns(FutureWarning) as warned, pytest.raises(Diverged, match="step 7") as raised:
        claim.greater(trial(chatters), 0)
    assert capsys.readouterr().out == "seed 0\nseed 1\nseed 2\n"
    assert [(r.name, r.getMessage()) for r in caplog.records][2] == ("training", "logged 2")
    assert [(str(w.message), w.filename) for w in warned][2] == ("warned 2", __file__)
    assert [(f.f_lineno, n) for f, n in traceback.walk_tb(raised.tb)][-1] == (RAISES, RAISES)
    shown = "".join(traceback.format_exception(raised.value))
    assert 'raise Diverged(7, "nan") from error' in shown
    assert "KeyError: 'rate'" in shown
    assert "Raised by chatters() on seed 2." in shown


def test_a_crash_is_an_error_that_names_its_seed(claim):
    def crashes(*, seed):
        return os._exit(7) if seed == 3 else seed

    with pytest.raises(ClaimError, match=r"On seed 3, crashes\(\) ended .* exit code 7"):
        claim.greater(trial(crashes), 0)


def test_a_failure_after_paid_calls_offers_reuse(folder):
    with Session() as session, pytest.raises(TimeoutError, match=r"5 answers .*--claims-reuse"):
        session.claim("It holds.").measure(trial(fails_once, number=sampled_from(range(9))))
    with Session(reuse=True) as session:
        session.claim("It holds.").measure(trial(fails_once, number=sampled_from(range(9))))
    assert session.record.run.trials.reused == 5


def fails_once(*, number):
    log_call(number)
    if os.fstat(descriptor := os.open("calls.log", os.O_APPEND)).st_size == 12:
        raise TimeoutError
    os.close(descriptor)
    return number


UNDER_PYTEST = """
    import warnings

    def train(*, seed, how):
        print(f"epoch of seed {seed}")
        warnings.warn("did not converge")
        if how == "skips":
            pytest.skip("no data here")
        if how == "asserts":
            assert seed < 1
        return normal(seed=seed, mean=9)

    def unused():
        return 0

    @pytest.mark.parametrize("how", ["works", "skips", "asserts"])
    def test_it(claim, how):
        claim.greater(trial(train, how=how), 0)
"""


@pytest.mark.parametrize(("fork", "relative_files"), [("true", True), ("false", False)])
def test_what_pytest_shows(project, fork, relative_files):
    project.write(UNDER_PYTEST)
    project.write(f"[run]\nrelative_files = {relative_files}", ".coveragerc", prelude="")
    coverage = "-p", "pytest_cov.plugin", "--cov=.", "--cov-report=term-missing"
    run = project.run("-o", f"claims_fork={fork}", "-rs", *coverage)
    assert list(run.verdicts.values()) == ["supported", None, "error"]
    assert "seed = 1, how = 'asserts' def train(*, seed, how):" in run.text
    assert "> assert seed < 1" in run.text
    assert "Captured stdout call" in run.output.partition("epoch of seed 0\nepoch of seed 1")[0]
    assert "UserWarning: did not converge" in run.text
    assert "no data here" in run.claims["it[skips]"]["message"]
    lines = (project.path / "test_it.py").read_text().splitlines()
    (row,) = (line for line in run.output.splitlines() if line.startswith("test_it.py  "))
    missed = row.partition("%")[2].replace("-", ",").split(",")
    assert [lines[int(number) - 1].split()[0] for number in missed] == [
        "with",
        "print(*words,",
        "return",
    ]


DEBUGGED = """
    def train(*, seed):
        if seed == 2:
            hidden = 6 * 7
            %s
        return normal(seed=seed, mean=9)

    def test_it(claim):
        claim.greater(trial(train), 0)
"""


@pytest.mark.parametrize(
    ("line", "options", "verdict"),
    [("breakpoint()", "", "supported"), ("raise ValueError", "--pdb", "error")],
)
def test_the_debugger_sees_the_experiments_variables(project, line, options, verdict):
    project.write(DEBUGGED % line)
    command = project.pytester._getpytestargs()
    done = project.pytester.run(*command, *options.split(), stdin=b"p hidden + 1000\nc\n")
    assert "1042" in str(done.stdout)
    assert f"\n{verdict}" in str(done.stdout)


def test_the_trials_of_an_experiment_share_one_process_and_no_other_does(claim, folder):
    def where(*, seed, side):
        log_call(side, os.getpid())
        return normal(seed=[seed, side], mean=9 * side)

    claim.greater(trial(where, side=1), trial(where, side=0), seeds=4)
    processes = set(calls(folder)[:8])
    assert len(processes) == len({line.split()[1] for line in processes} - {str(os.getpid())}) == 2
