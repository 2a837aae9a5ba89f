"""The API's types, as mypy and pyright see them in a right program and in a wrong one."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from harness import ROOT

pytestmark = pytest.mark.processes

PROGRAMS = [ROOT / "tests/programs/typed/right.py", ROOT / "tests/programs/typed/wrong.py"]


def run_checker(module, *arguments):
    """Check both programs with the type checker of the `dev` extra, and return its output."""
    if find_spec(module) is None:
        pytest.skip(f"{module} is not installed.")
    command = [sys.executable, "-m", module, *map(str, [*arguments, *PROGRAMS])]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert finished.returncode == 1, finished.stdout + finished.stderr
    return finished.stdout


def assert_errors_are_the_marked_lines(errors):
    """`errors` has the checker's message for each file name and line number."""
    marked = set()
    for program in PROGRAMS:
        for number, line in enumerate(program.read_text().splitlines(), start=1):
            if line.endswith("  # wrong"):
                marked.add((program.name, number))
    unexpected = {place: message for place, message in errors.items() if place not in marked}
    assert unexpected == {}
    assert marked - errors.keys() == set()


def test_mypy_reports_the_mistakes_and_nothing_else():
    # A cache of its own, since `make lint` may be writing the usual one at the same time.
    output = run_checker("mypy", "--output=json", "--cache-dir=.mypy_cache/programs")
    errors = {}
    for report in map(json.loads, output.splitlines()):
        if report["severity"] == "error":
            errors[Path(report["file"]).name, report["line"]] = report["message"]
    assert_errors_are_the_marked_lines(errors)


def test_pyright_reports_the_mistakes_and_nothing_else(tmp_path):
    # basedpyright is pyright with its Node.js in the wheel. "standard" is pyright's own default.
    configuration = tmp_path / "pyrightconfig.json"
    settings = {"typeCheckingMode": "standard", "extraPaths": [str(ROOT / "lib")]}
    configuration.write_text(json.dumps(settings))
    options = ["--outputjson", "--project", configuration, "--pythonpath", sys.executable]
    output = run_checker("basedpyright", *options)
    errors = {}
    for report in json.loads(output)["generalDiagnostics"]:
        if report["severity"] == "error":
            line = report["range"]["start"]["line"] + 1
            errors[Path(report["file"]).name, line] = report["message"]
    assert_errors_are_the_marked_lines(errors)
