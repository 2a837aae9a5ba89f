"""A new interpreter imports the project again, and destroys no file of the user's as it does."""

import importlib
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from harness import QUICK, ROOT, git, write
from pytest_claims import ClaimError, Session, trial
from pytest_claims.trials.reimport.shell import paths_at_risk

pytestmark = pytest.mark.forks

# An audit hook can't be removed, so all the statements are tried in one process of their own.
TRY_EACH = """
import json, logging, logging.handlers, os, pathlib, shutil, subprocess, sys, tempfile
from pytest_claims.trials.backends.interface import Unavailable
from pytest_claims.trials.reimport.alarm import Alarm
from pytest_claims.trials.reimport.guard import FileGuard

FileGuard([os.getcwd()], [], Alarm(lambda refusal: None)).install()
stopped = []
for statement in json.loads(sys.argv[1]):
    try:
        exec(statement)
    except Unavailable:
        stopped.append(statement)
print(json.dumps(stopped))
"""
HARMFUL = [
    "shutil.rmtree('out', ignore_errors=True)",
    "os.remove('out/best.pt')",
    "os.unlink('best.pt', dir_fd=os.open('out', os.O_RDONLY))",
    "open('out/best.pt', 'w')",
    "pathlib.Path('link').write_text('')",
    "os.truncate('out/best.pt', 1)",
    "os.ftruncate(os.open('out/best.pt', os.O_RDWR), 0)",
    "os.rename('out', 'old')",
    "open('new', 'w').close(); os.replace('new', 'out/best.pt')",
    "shutil.copy('notes.txt', 'out/best.pt')",
    "shutil.move('new', 'out/best.pt')",
    "open('notes.txt', 'a').close(); os.remove('notes.txt')",
    "os.remove('../data.csv')",
    "os.system('rm -rf out')",
    "subprocess.run(['rm', '-r', 'best.pt'], cwd='out')",
    "subprocess.run('echo > notes.txt', shell=True)",
    "import torch; torch.save(0, 'out/best.pt')",
]
HARMLESS = [
    "shutil.rmtree('empty'); os.mkdir('empty')",
    "pathlib.Path('own').write_text('a'); pathlib.Path('own').write_text('b'); os.remove('own')",
    "os.mkdir('made'); open('made/a', 'w').close(); os.rename('made', 'b'); shutil.rmtree('b')",
    "shutil.rmtree('__pycache__')",
    "os.remove(os.path.join(tempfile.gettempdir(), 'scratch'))",
    "shutil.rmtree(os.path.expanduser('~/.cache/library'))",
    "open(os.devnull, 'w').close(); os.system('ls out > /dev/null 2>&1; rm -f missing')",
    "logging.basicConfig(filename='run.log', filemode='w'); logging.error('second')",
    "logging.handlers.RotatingFileHandler('run.log', backupCount=1).doRollover()",
]


def test_what_is_stopped_and_what_is_not(folder):
    project = folder / "tmp/work/project"  # below the temporary folder
    kept = [project / name for name in ("out/best.pt", "notes.txt", "../data.csv")]
    disposable = [
        project / "__pycache__/a.pyc",
        folder / "tmp/scratch",
        folder / ".cache/library/a",
    ]
    for file in [*kept, *disposable, project / "run.log"]:
        write(file, "first\n")
    (project / "empty").mkdir()
    (project / "link").symlink_to("out/best.pt")
    variables = {"TMPDIR": folder / "tmp", "HOME": folder, "PYTHONPATH": ROOT / "lib"}
    output = subprocess.check_output(
        [sys.executable, "-c", TRY_EACH, json.dumps(HARMFUL + HARMLESS)],
        cwd=project,
        env=os.environ | variables | {"XDG_CACHE_HOME": ""},
    )
    assert json.loads(output) == HARMFUL
    assert {file.read_text() for file in kept} == {"first\n"}
    assert (project / "run.log").read_text() == "first\nERROR:root:second\n"


@pytest.mark.parametrize(
    ("line", "destroyed"),
    [
        ("mkdir -p out && rm -f out/*.pt", ["out/best.pt"]),
        ("cd out; /bin/rm best.pt", ["out/best.pt"]),
        ("bash -ec 'mv out old'", ["out"]),
        ("cp best.pt out", ["out/best.pt"]),
        ("find . -name '*.pyc' -delete", []),
        ("find out -name '*.pt' -delete", ["out/best.pt"]),
        ("find . -delete -name", ["."]),
        ("date | tee best.pt", ["best.pt"]),
        ("echo rm out >> best.pt; cat < best.pt; cp -n best.pt out; git status", []),
    ],
)
def test_what_a_shell_line_would_destroy(folder, line, destroyed):
    write(folder / "out/best.pt", "")
    write(folder / "best.pt", "")
    assert list(map(os.path.relpath, paths_at_risk(line, str(folder)))) == destroyed


DATABASE = """\
import sqlite3
connection = sqlite3.connect("results.db", isolation_level=None)
connection.execute("create table if not exists results(score)")
connection.execute({statement!r})
connection.executescript("create table own(a); insert into own values (1); drop table own")

def run(*, seed):
    with sqlite3.connect("results.db") as in_trial:
        in_trial.execute("delete from results where score < 0")
    return seed
"""


def measure_with_database(folder, statement):
    """Import a module that runs this statement, add a row, and measure in a new interpreter."""
    write(folder / "database.py", DATABASE.format(statement=statement))
    database = importlib.import_module("database")
    with closing(database.connection) as connection:
        connection.executescript(
            "create table if not exists results(score); insert into results values (9)"
        )
    with Session(fork=False, **QUICK) as session:
        return session.claim("It holds.").measure(trial(database.run), seeds=2)


@pytest.mark.parametrize("statement", ["drop table results", "delete from results"])
def test_an_import_may_not_empty_a_table(folder, statement):
    with pytest.raises(ClaimError, match=r"line 4 of the module database .* table results of"):
        measure_with_database(folder, statement)
    with closing(sqlite3.connect("results.db")) as connection:
        assert connection.execute("select * from results").fetchall() == [(9,)]


def test_an_import_may_read_a_table_and_a_trial_may_delete(folder):
    assert measure_with_database(folder, "select * from results").verdict == "measured"


CLEANS = """\
import glob, os
for name in glob.glob("out/*"):
    try:
        os.remove(name)
    except BaseException:
        pass

def run(*, seed):
    return seed
"""


def imports_late(*, seed):
    return importlib.import_module("cleans").run(seed=seed)


@pytest.mark.parametrize("how", ["as it loads", "in a trial", "at a revision"])
def test_the_error_names_the_module_and_the_line(folder, how):
    write(folder / "cleans.py", CLEANS)
    write(folder / ".gitignore", "out/\n.claims_cache/")
    run = importlib.import_module("cleans").run
    best = write(folder / "out/best.pt", "a day of training")
    quantity = trial(imports_late if how == "in a trial" else run)
    if how == "at a revision":
        for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
            git(folder, *words)
        quantity = quantity.at("main")
    refused = pytest.raises(ClaimError, match=r"line 4 of the module cleans .* erase .*best\.pt")
    with Session(fork=False, **QUICK) as session, refused:
        session.claim("It holds.").measure(quantity, seeds=2)
    assert best.read_text() == "a day of training"
