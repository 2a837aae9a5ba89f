"""Trials may not pass results to each other through a connection that was open before them."""

import importlib

import pytest

from harness import PRELUDE, QUICK, write
from pytest_claims import ClaimError, Session, trial

pytestmark = pytest.mark.forks

STORE = '''
    import functools, sqlite3

    DB = sqlite3.connect(FILE)
    DB.row_factory = lambda cursor, row: list(row)
    DB.executescript("""
        create table if not exists data as select 9 as level;
        create table if not exists runs (score);
        create view if not exists best as select max(score) from runs;
    """)

    def reads(*, seed):
        return normal(seed=seed, mean=DB.execute("select level from data").fetchone()[0])

    def logs(*, seed):
        score = reads(seed=seed)
        row = DB.execute("insert into runs values (0)").lastrowid
        DB.execute("update runs set score = ? where rowid = ?", (score, row))
        DB.commit()
        return score

    def rolls_back(*, seed):
        DB.execute("update data set level = level + 1")
        score = reads(seed=seed)
        DB.rollback()
        return score

    def peeks(*, seed, db=DB):
        db.execute("select * from best").fetchone()
        return normal(seed=seed, mean=9)

    def logs_and_peeks(*, seed):
        return min(logs(seed=seed), peeks(seed=seed))

    async def awaits(*, seed):
        return logs_and_peeks(seed=seed)
'''


@pytest.fixture
def store(folder, request):
    file = getattr(request, "param", "runs.db")
    write(folder / "store.py", STORE.replace("FILE", repr(file)), PRELUDE)
    module = importlib.import_module("store")
    yield module
    module.DB.close()


@pytest.mark.parametrize(
    ("store", "name", "settings"),
    [
        ("runs.db", "logs_and_peeks", {}),
        ("runs.db", "logs_and_peeks", {"fork": False}),
        (":memory:", "awaits", {}),
    ],
    indirect=["store"],
)
def test_a_table_that_is_written_and_read_is_named_with_its_connection(store, name, settings):
    with (
        Session(**QUICK, **settings) as session,
        pytest.raises(ClaimError, match=r"the table runs through the connection store\.DB"),
    ):
        session.claim("It holds.").greater(trial(getattr(store, name)), 0)


def test_one_side_may_not_read_what_the_other_writes(store, claim):
    with pytest.raises(ClaimError, match=r"peeks\(.*\) reads the table runs"):
        claim.greater(trial(store.logs) * 2, trial(store.peeks, db=store.DB))


@pytest.mark.parametrize("name", ["reads", "logs", "rolls_back"])
def test_a_table_that_is_only_read_or_only_written_is_sound(store, claim, name):
    check = claim.greater(trial(getattr(store, name)), 0)
    assert (check.verdict, check.verified) == ("supported", True)


def test_a_database_may_be_listed_as_data(store):
    with Session(**QUICK, data=["runs.db"]) as session:
        check = session.claim("It holds.").greater(trial(store.logs_and_peeks), 0)
    assert check.verdict == "supported"
