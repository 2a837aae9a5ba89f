"""What a functools cache holds when a check begins is part of the key of its trials."""

import functools
import sys

import pytest

from experiments import normal
from harness import PRELUDE, QUICK, run_script, write
from pytest_claims import Session, trial
from pytest_claims.trials.cache.keys import KeyMaker
from pytest_claims.trials.fingerprints.function_caches import cached_results

pytestmark = pytest.mark.usefixtures("slow_clock")

LOADERS = """
    import functools
    from pathlib import Path

    def read(name):
        return [float(word) for word in Path(name + ".txt").read_text().split()]

    unbounded = functools.cache(read)

    @functools.lru_cache(maxsize=4)
    def bounded(*, name):
        return {"rows": read(name)}

    class Data:
        @functools.cache
        def method(self, name):
            return read(name)

        @functools.cached_property
        def rows(self):
            return read("rows")

    DATA = Data()
"""

CLAIM = """
    import loaders

    def experiment(*, seed):
        return normal(seed=seed, mean=LOAD[0])

    def test_it(claim):
        LOAD
        claim.greater(trial(experiment), 0)
"""


def lay_out(folder, load, rows):
    write(folder / "loaders.py", LOADERS)
    write(folder / "test_it.py", CLAIM.replace("LOAD", f"loaders.{load}"), PRELUDE)
    write(folder / "rows.txt", rows)


@pytest.mark.parametrize(
    ("load", "count"),
    [
        ("unbounded('rows')", 5),
        ("bounded(name='rows')['rows']", 5),
        ("DATA.method('rows')", 5),
        ("unbounded('rows')", 60_000),  # more values than are read of a global
        ("DATA.rows", 60_000),
    ],
)
def test_a_row_that_no_repeat_reads_is_noticed(folder, load, count):
    lay_out(folder, load, "20 " * count)
    assert run_script(folder, reuse=True).run.trials.computed == 8
    assert run_script(folder, reuse=True).run.trials.reused == 8
    write(folder / "rows.txt", "20 " * count + "1")
    assert run_script(folder, reuse=True).run.trials.reused == 0


def test_a_cache_that_was_read_in_part_keeps_no_trial(folder):
    lay_out(folder, "unbounded('rows')", "20 " * 60_000)
    assert run_script(folder).run.trials.computed == 8
    assert not list(folder.glob(".claims_cache/kept/*/*"))


@functools.cache
def level(name):
    return len(name)


def uses_the_cache(*, seed):
    return normal(seed=seed, mean=level("a very long name"))


def test_neither_the_order_of_entries_nor_their_use_changes_a_key():
    keys = []
    for names in (["a", "b"], ["b", "a", "a"], ["a"]):
        level.cache_clear()
        for name in names:
            level(name)
        keys.append(KeyMaker(None).key_experiment(trial(uses_the_cache).experiments[0]).key)
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.forks
def test_what_local_trials_leave_in_a_cache_does_not_end_sharing(folder):
    level.cache_clear()
    with Session(**QUICK) as session:
        session.claim("Cold.").greater(trial(uses_the_cache), 0)
        session.claim("Fills it.").greater(trial(uses_the_cache).local(), 0)
        session.claim("Warm.").greater(trial(uses_the_cache), 0)
    assert level.cache_info().currsize == 1
    assert session.record.run.trials.shared == 8


@pytest.mark.forks
@pytest.mark.skipif(sys.platform != "linux", reason="only a fork inherits a cache")
def test_a_fork_that_inherits_what_local_trials_have_left_keeps_no_trial(folder):
    level.cache_clear()
    with Session(**QUICK) as session:
        session.claim("Fills it.").greater(trial(uses_the_cache).local(), 0)
        kept = set(folder.glob(".claims_cache/kept/*/*"))
        session.claim("Warm.").greater(trial(uses_the_cache), 0)
    assert set(folder.glob(".claims_cache/kept/*/*")) == kept


@pytest.mark.parametrize("size", [None, 3])
def test_the_entries_of_a_cache_can_be_listed(size):
    squares = functools.lru_cache(maxsize=size)(lambda number: {"square": number**2})
    for number in (1, 2, 3, 1):
        squares(number)
    assert cached_results(squares) == {number: {"square": number**2} for number in (1, 2, 3)}
