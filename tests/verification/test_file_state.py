"""A file that one trial writes and another reads is state. Other files are not."""

import json
import os
import shlex
import time
from hashlib import sha256
from pathlib import Path

import pytest

from experiments import log_call, normal
from harness import INI, QUICK, write
from programs.writers import write_from_c
from pytest_claims import ClaimError, Session, command, trial

pytestmark = [pytest.mark.forks, pytest.mark.usefixtures("slow_clock")]


def resumes(*, seed):
    checkpoint = Path("state.txt")
    error = float(checkpoint.read_text()) if checkpoint.exists() else 1.0
    checkpoint.write_text(str(error := error * 0.6))
    return 9 - error + normal(seed=seed)


def keeps_the_first_model(*, seed, save=Path.write_text):
    if not Path("state.txt").exists():
        save(Path("state.txt"), str(normal(seed=seed)))
    return float(Path("state.txt").read_text()) + normal(seed=seed, mean=9)


def reads_the_last_seeds_model(*, seed):
    level = float(Path("state.txt").read_text()) if seed else 0
    if not seed:
        write_from_c("state" + os.extsep + "txt", "1")
    return level + normal(seed=seed, mean=9)


def grows_with_its_log(*, seed):
    with open("state.txt", "a") as log:
        log.write("x")
    return min(os.path.getsize("state.txt"), 3) + normal(seed=seed, mean=9)


SCRIPT = """
    import os, random, sys
    level = float(open("state.txt").read()) if os.path.exists("state.txt") else 0.0
    open("state.txt", "w").write(str(level := min(level + 1, 3)))
    print(level + random.Random(sys.argv[1]).gauss(9, 1))
"""
SHELL_SCRIPT = """
    level=$(cat state.txt 2>/dev/null || echo 0)
    [ "$level" -lt 30 ] && echo $((level + 10)) > state.txt
    echo "$((level + 100)).$1$1"
"""
STATEFUL = {
    "a checkpoint": lambda: trial(resumes),
    "a cache without the seed": lambda: trial(keeps_the_first_model),
    "written by C code": lambda: trial(keeps_the_first_model, save=write_from_c),
    "by C code, and not read back": lambda: trial(reads_the_last_seeds_model),
    "a log's size": lambda: trial(grows_with_its_log),
    "a script": lambda: trial(command("python train.py {seed}", cwd=Path.cwd())),
    "a shell script": lambda: trial(command("sh train.sh {seed}", cwd=Path.cwd())),
}


def error_of(quantity, **settings):
    with Session(**settings, **QUICK) as session, pytest.raises(ClaimError) as raised:
        session.claim("It holds.").greater(quantity, 0)
    return str(raised.value)


@pytest.mark.parametrize("kind", STATEFUL)
def test_state_in_a_file_is_an_error_in_this_run_and_the_next(folder, kind):
    write(folder / "train.py", SCRIPT)
    write(folder / "train.sh", SHELL_SCRIPT)
    for _ in range(2):
        message = error_of(STATEFUL[kind]())
        assert message.startswith("State carries over in a file")
        assert message.endswith("claims_data = state.txt")


@pytest.mark.usefixtures("folder")
def test_it_is_an_error_without_the_repeat_too():
    assert "state.txt" in error_of(trial(resumes), verify=False)


def cached_by_seed(*, seed, gain, name):
    file = Path(os.path.expanduser(f"~/.cache/{name}/{seed}"))
    if not file.exists():
        write(file, str(normal(seed=seed, mean=gain)))
    return float(file.read_text()) + normal(seed=[seed, gain], sd=0.1)


def test_only_well_known_caches_in_the_home_folder_are_data(folder, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    ours, base = (trial(cached_by_seed, gain=gain, name="project") for gain in (0, 5))
    message = error_of(ours - base)
    assert "reads ~/.cache/project/0, which another trial wrote" in message
    with Session(**QUICK) as session:
        ours, base = (trial(cached_by_seed, gain=gain, name="huggingface") for gain in (0, 5))
        assert session.claim("Downloads.").equal(ours, base, within=1).verified


def test_the_line_in_the_error_settles_it(project):
    project.write("""
        import joblib
        load = joblib.Memory("disk cache", verbose=0).cache(normal)

        def test_it(claim):
            claim.greater(trial(lambda seed: load(seed=0, mean=9) + normal(seed=seed)), 0)
    """)
    message = project.run().claims["it"]["message"]
    (line,) = (line for line in message.splitlines() if "claims_data =" in line)
    project.pytester.makeini(f"{INI}{line.strip()}")
    assert project.run().claims["it"]["checks"][0]["verified"]


def memoised(*, seed, gain, name):
    file = Path(name.format(seed=seed, digest=sha256(str(seed).encode()).hexdigest()))
    if not file.exists():
        write(file, str(normal(seed=seed)))
    return float(file.read_text()) + normal(seed=[seed, gain], mean=gain)


@pytest.mark.parametrize(
    ("name", "offered"),
    [
        ("cache/splits/{seed}.txt", "cache/"),
        ("split_{seed}.txt", "split_*.txt"),
        ("{digest}.txt", "*.txt"),
        ("run-{seed}/split.txt", "run-*"),
        ("ELSEWHERE/cache/{seed}.txt", "ELSEWHERE/cache/"),
        ("ELSEWHERE/cache/split/{digest}/output.txt", "ELSEWHERE/cache/"),
    ],
)
def test_the_line_covers_every_seeds_file_and_no_more(folder, tmp_path_factory, name, offered):
    elsewhere = tmp_path_factory.mktemp("disk").resolve()
    write(elsewhere / "checkpoints/best.txt", "")
    name, offered = (text.replace("ELSEWHERE", str(elsewhere)) for text in (name, offered))
    gap = trial(memoised, gain=9, name=name) - trial(memoised, gain=0, name=name)
    data = shlex.split(error_of(gap).partition("claims_data =")[2])
    assert data == [offered]
    with Session(data=data, **QUICK) as session:
        assert session.claim("It holds.").measure(gap, seeds=3).verified


@pytest.mark.parametrize("table", [".ini_options", *[""] * (pytest.version_tuple >= (9,))])
def test_claims_data_in_toml(project, table):
    (project.path / "tox.ini").unlink()
    project.pytester.makepyprojecttoml(f"[tool.pytest{table}]\nclaims_data = ['a', 'b/']")
    project.write("""
        def score(*, seed):
            if not os.path.exists("b/rows"):
                os.mkdir("b"), open("b/rows", "w").close()
            return len(open("b/rows").read()) + normal(seed=seed, mean=9)

        def test_it(claim):
            claim.greater(trial(score), 0)
    """)
    assert project.run().code == 0


def logs(*, seed):
    log_call(seed)
    with open("results.csv", "a+") as file:
        file.write("header\n" * (not os.path.exists("results.csv")) + f"{seed}\n")
    return normal(seed=seed, mean=9)


def reloads_its_best(*, seed, save):
    save(Path("best.txt"), str(normal(seed=seed, mean=9)))
    return float(Path("best.txt").read_text())


def caches_its_own_result(*, seed):
    if not (file := Path(f"{seed}.json")).exists():
        file.write_text(json.dumps(normal(seed=seed, mean=9)))
    return json.loads(file.read_text())


def reads_a_fixtures_file(*, seed):
    print("loading")
    return float(Path("given.txt").read_text()) + normal(seed=seed)


@pytest.mark.parametrize(
    "quantity",
    [
        trial(logs),
        trial(reloads_its_best, save=Path.write_text),
        trial(reloads_its_best, save=write_from_c),
        trial(caches_its_own_result),
        trial(reads_a_fixtures_file),
    ],
    ids=str,
)
def test_other_files_are_sound(folder, quantity):
    for _ in range(2):
        with Session(**QUICK) as session:
            write(folder / "given.txt", "9")
            check = session.claim("It holds.").greater(quantity, 0)
        assert (check.verdict, check.verified) == ("supported", True)


def save_a_checkpoint(seed, name, save=Path.write_text):
    Path("saved").mkdir(exist_ok=True)
    score = normal(seed=seed, mean=9)
    save(Path("saved", name.format(time=time.time_ns(), score=score, seed=seed)), str(score))


def loads_the_latest(*, seed, save):
    save_a_checkpoint(seed, "best-{time}.txt", save)
    return float(max(Path("saved").iterdir()).read_text())


def reads_the_best_name(*, seed):
    save_a_checkpoint(seed, "best-{score}.txt")
    return max(float(file.stem.removeprefix("best-")) for file in Path("saved").glob("best-*"))


@pytest.mark.parametrize(
    "quantity",
    [
        trial(loads_the_latest, save=Path.write_text),
        trial(loads_the_latest, save=write_from_c),
        trial(reads_the_best_name),
    ],
    ids=str,
)
def test_choosing_among_the_checkpoints_of_all_trials_is_an_error(folder, quantity):
    for _ in range(2):
        message = error_of(quantity)
        assert message.startswith("State carries over in a file")
        assert "saved/best-" in message


def picks_by_its_seed(*, seed):
    save_a_checkpoint(seed, "best-{seed}-{score}.txt")
    (own,) = (name for name in os.listdir("saved") if name.startswith(f"best-{seed}-"))
    return float(Path("saved", own).read_text())


def picks_by_a_pattern(*, seed):
    began = time.time_ns()
    save_a_checkpoint(seed, f"{began}-{{score}}.txt")
    (own,) = Path("saved").glob(f"{began}-*")
    return float(own.read_text())


def takes_the_next_version(*, seed):
    Path("saved").mkdir(exist_ok=True)
    name = f"version_{len(os.listdir('saved')) + 100}.txt"
    save_a_checkpoint(seed, name)
    return float(Path("saved", name).read_text())


def lists_its_data(*, seed):
    Path("data/predicted-1.txt").write_text("0")
    levels = [float(file.read_text()) for file in Path("data").glob("part-*")]
    return normal(seed=seed, mean=sum(levels))


@pytest.mark.parametrize(
    "experiment", [picks_by_its_seed, picks_by_a_pattern, takes_the_next_version, lists_its_data]
)
def test_other_listings_are_sound(folder, experiment):
    write(folder / "data/part-1.txt", "9")
    for _ in range(2):
        with Session(**QUICK) as session:
            check = session.claim("It holds.").greater(trial(experiment), 0)
        assert (check.verdict, check.verified) == ("supported", True)


def test_a_file_that_its_user_has_replaced_is_data_again(folder):
    error_of(trial(keeps_the_first_model))
    write(folder / "state.txt", "0.5")
    with Session(**QUICK) as session:
        assert session.claim("It holds.").greater(trial(keeps_the_first_model), 0).verified
    assert not list(folder.glob(".claims_cache/written/*"))


def test_a_scripts_own_sitecustomize_still_runs(claim, folder, monkeypatch):
    write(folder / "site/sitecustomize.py", "import builtins\nbuiltins.LEVEL = 9")
    write(folder / "level.py", "import sys\nprint(LEVEL + int(sys.argv[1]))")
    monkeypatch.setenv("PYTHONPATH", str(folder / "site"))
    assert claim.measure(trial(command("python level.py {seed}", cwd=folder)), seeds=2).mean == 9.5
