"""Timed pytest runs in a scratch project, for the other benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent

# Only this plugin and xdist, so that other plugins' start-up is not measured; and with bytecode
# cached, as it is in an installed package.
BARE = {
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_claims.plugin,xdist.plugin",
}


class Timed(NamedTuple):
    seconds: float
    megabytes: float  # the largest process's peak
    code: int


@contextmanager
def project(source: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        Path(name, "pytest.ini").write_text("[pytest]\nclaims_min_seeds = 8\n")
        Path(name, "test_it.py").write_text(source)
        yield Path(name)


def start(folder: Path, *args: str, variables: dict[str, str] = BARE) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "pytest", *args]
    return subprocess.Popen(
        command, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL
    )


def timed(folder: Path, *args: str, variables: dict[str, str] = BARE) -> Timed:
    started = time.perf_counter()
    process = start(folder, *args, variables=variables)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Timed(time.perf_counter() - started, usage.ru_maxrss / 1024, process.returncode)


def record(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "claims-report" / "report.json").read_text())


def evidence(folder: Path) -> dict[str, Any]:
    return {
        claim["id"]: [claim["verdict"], *(check["values"] for check in claim["checks"])]
        for claim in record(folder)["claims"]
    }
