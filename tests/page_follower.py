"""Follows a page of the manual in an empty folder, as its reader would."""

import ast
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import yaml

from harness import ROOT, RUN_SECONDS, start_forked
from manual import PageError, first_missing_part

# A plain call of one of these is forked from the warm server, which saves over a second.
FORKED_PROGRAMS = {"pytest": "installed pytest", "pytest-claims": "pytest-claims"}
SHELL_SYNTAX = re.compile(r"[|&;<>$`*?~\n]")

# With these, pip only confirms that the request is sound and that this environment meets it.
PIP_OFFLINE = "--dry-run --no-index --no-build-isolation --no-deps"

PARSERS = {"python": ast.parse, "toml": tomllib.loads, "yaml": yaml.safe_load}

GIT_IDENTITY = {
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


class Terminal:
    """Runs commands one by one. Each finds the folder and the variables that the last one left."""

    def __init__(self, folder, scratch):
        self.scratch = scratch
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.variables = {**os.environ, **GIT_IDENTITY, "PATH": path, "PWD": str(folder)}
        self.background_groups = []

    @property
    def folder(self):
        return Path(self.variables["PWD"])

    def run(self, command):
        """Give the command's exit code and output."""
        own_files = Path(tempfile.mkdtemp(dir=self.scratch))
        output = own_files / "output"
        variables = self.variables | {"PYTEST_ADDOPTS": self._pytest_options(own_files)}
        program = command.split()[0]
        if program in FORKED_PROGRAMS and not SHELL_SYNTAX.search(command):
            code = self._run_forked(command, variables, output)
        elif command.startswith("pip install "):
            code = self._try_installing(command, output)
        else:
            code = self._run_in_bash(command, variables, output)
        return code, output.read_text(encoding="utf-8", errors="replace")

    def tests_run(self):
        """Give the name of each test that any pytest of this terminal has run."""
        names = set()
        for junit in self.scratch.glob("*/junit.xml"):
            for case in ElementTree.parse(junit).iter("testcase"):
                names.add(case.get("name", "").partition("[")[0])
        return names

    def close(self):
        for group in self.background_groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def _pytest_options(self, own_files):
        return shlex.join(["--assert=plain", f"--junitxml={own_files / 'junit.xml'}"])

    def _run_forked(self, command, variables, output):
        program, *args = shlex.split(command, comments=True)
        process = start_forked(FORKED_PROGRAMS[program], args, self.folder, variables, output)
        process.join(RUN_SECONDS)
        if process.exitcode is None:
            os.killpg(process.pid, signal.SIGKILL)
            raise TimeoutError(command)
        return process.exitcode

    def _try_installing(self, command, output):
        """Ask pip what it would install. It runs in the checkout, which `.` stands for."""
        words = [*shlex.split(command, comments=True), *PIP_OFFLINE.split()]
        with output.open("w") as file:
            pip = [sys.executable, "-m", *words]
            return subprocess.call(pip, cwd=ROOT, stdout=file, stderr=file)

    def _run_in_bash(self, command, variables, output):
        left_behind = output.with_name("variables")
        save_variables = shlex.quote(f"env -0 > {shlex.quote(str(left_behind))}")
        script = f"trap {save_variables} EXIT\nset -a -e -o pipefail\n{command}"
        with output.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            bash = subprocess.Popen(
                ["bash", "-c", script],
                cwd=self.folder,
                env=variables,
                start_new_session=True,
                **streams,
            )
        try:
            code = bash.wait(RUN_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(bash.pid, signal.SIGKILL)
            raise
        if re.search(r"&\s*(#.*)?$", command):
            self.background_groups.append(bash.pid)
        assignments = left_behind.read_text().rstrip("\0").split("\0")
        self.variables = dict(each.split("=", 1) for each in assignments)
        return code


def commands_in(script):
    """Split a script into whole commands. A loop or a here-document spans several lines."""
    commands = []
    lines = []
    for line in script.splitlines():
        if not lines and (not line.strip() or line.startswith("#")):
            continue
        lines.append(line)
        command = "\n".join(lines)
        if not line.endswith("\\") and is_whole_command(command):
            commands.append(command.replace("\\\n", " "))
            lines = []
    if lines:
        raise PageError(f"This command has no end: {lines[0]}")
    return commands


def is_whole_command(command):
    checked = subprocess.run(["bash", "-n"], input=command, text=True, capture_output=True)
    return checked.returncode == 0 and not checked.stderr


class Reader:
    """Takes the steps of one page. Each action of a `Step` is a method."""

    def __init__(self, folder, scratch):
        self.terminal = Terminal(folder, scratch)
        self.output = ""  # of the latest block of commands
        self.unused_files = []  # those written since the latest block of commands
        self.tests_written = set()

    def follow(self, page):
        if page.starts_in_a_checkout:
            copy_checkout(self.terminal.folder)
        try:
            for step in page.steps:
                self._take(step)
            self._finish()
        finally:
            self.terminal.close()

    def save(self, step):
        self._write(step.file, step.content)

    def add(self, step):
        gap = "\n\n" if step.language == "python" else ""
        self._write(step.file, self._read(step.file) + gap + step.content)

    def change(self, step):
        """Apply a diff, whose lines begin with "-", "+" or a space."""
        if step.language != "diff":
            raise PageError("Show a change to a file as a ```diff block.")
        lines = step.content.splitlines()
        old = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("+"))
        new = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("-"))
        content = self._read(step.file)
        if content.count(old) != 1:
            raise PageError(f"{step.file} must have these lines exactly once:\n{old}")
        self._write(step.file, content.replace(old, new))

    def run(self, step):
        self.output = "".join(self._run_command(each) for each in commands_in(step.content))
        self.unused_files = []

    def expect_in_output(self, step):
        if self.unused_files:
            self._run_pytest_unasked()
        expect(step, self.output, "The output")

    def expect_in_file(self, step):
        expect(step, self._read(step.file), step.file)

    def expect_in_repository(self, step):
        expect(step, (ROOT / step.file).read_text(encoding="utf-8"), step.file)

    def check_syntax(self, step):
        """Do what can be done for a block that can't run in a test."""
        if step.language == "sh":
            commands_in(step.content)
        elif step.language in PARSERS:
            PARSERS[step.language](step.content)

    def _take(self, step):
        try:
            getattr(self, step.action)(step)
        except PageError as error:
            raise PageError(f"Line {step.line}: {error}") from None

    def _finish(self):
        if self.unused_files:
            self._run_pytest_unasked()
        if self.tests_written - self.terminal.tests_run():
            self._run_command("pytest")
        never_run = self.tests_written - self.terminal.tests_run()
        if never_run:
            raise PageError(f"No command of the page runs {', '.join(sorted(never_run))}.")

    def _run_pytest_unasked(self):
        """Run the tests that the page has written, for a page that leaves `pytest` unsaid."""
        if not any(Path(name).match("test_*.py") for name in self.unused_files):
            raise PageError(f"No command follows {self.unused_files[-1]}, so nothing checks it.")
        self.output = self._run_command("pytest")
        self.unused_files = []

    def _run_command(self, command):
        code, output = self.terminal.run(command)
        is_meant_to_fail = re.search(r"# fails\b", command) is not None
        if is_meant_to_fail and code == 0:
            raise PageError(f"`{command}` passed.\n{output}")
        if not is_meant_to_fail and code != 0:
            raise PageError(f"`{command}` exited with {code}.\n{output}")
        return output

    def _read(self, name):
        path = self.terminal.folder / name
        if not path.is_file():
            raise PageError(f"There is no file {name} yet.")
        return path.read_text(encoding="utf-8")

    def _write(self, name, content):
        path = self.terminal.folder / name
        tests_before = test_names(self._read(name)) if path.exists() else set()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
        self.unused_files.append(name)
        if path.match("test_*.py"):
            self.tests_written |= test_names(content) - tests_before


def test_names(code):
    return set(re.findall(r"^ *def (test_\w+)", code, re.M))


def expect(step, real, name):
    if not step.content.replace("...", "").strip():
        raise PageError("This block shows nothing that could be checked.")
    missing = first_missing_part(step.content, real, step.digits_vary)
    if missing is not None:
        raise PageError(f"{name} lacks this:\n{missing}\n\nIt has:\n{real}")


def copy_checkout(folder):
    """Copy what a reader would edit in a clone of this repository, and link its environment."""
    for name in ("claims", "examples", "lib/trainlab"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    (folder / ".venv").symlink_to(sys.prefix)
