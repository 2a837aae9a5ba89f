"""Facts about the machine and the installation: packages, processor, GPUs and git commit.

The record lists them, so that a reader knows what a run ran on. The store uses the first three to
keep apart results that were computed on different machines.
"""

import hashlib
import os
import platform
import re
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

# git and nvidia-smi answer at once unless they hang, and a run should not hang with them.
_COMMAND_TIMEOUT_SECONDS = 10
# More untracked Python files than this are probably an installation, and are not read.
_MAX_UNTRACKED_FILES = 500
_DIGEST_LENGTH = 12


def package_name(name: str) -> str:
    """Normalise a package's name as pip does: "Scikit_Learn" becomes "scikit-learn"."""
    return re.sub(r"[-_.]+", "-", name).lower()


def versions(distributions: Iterable[metadata.Distribution] | None = None) -> dict[str, str]:
    """Map the name of each installed package to its version, in alphabetical order.

    A caller that has listed the installed `distributions` already can pass them. If a package is
    installed twice, the first copy on the path counts, as it does for an import.
    """
    version_by_name: dict[str, str] = {}
    for distribution in distributions or metadata.distributions():
        # `distribution.metadata` would parse the whole file, which takes ten times as long.
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        name = _header_value(text, "Name")
        version = _header_value(text, "Version")
        if name and version:
            version_by_name.setdefault(package_name(name), version)
    return dict(sorted(version_by_name.items()))


def _header_value(text: str, header: str) -> str | None:
    """Return the value on a line of package metadata, such as "1.2" from "Version: 1.2"."""
    match = re.search(rf"^{header}: *(\S+)", text, re.MULTILINE)
    return match[1] if match else None


@cache
def cpu() -> str:
    """Name the processor's model, as exactly as the operating system tells it."""
    facts = _read_linux_cpuinfo()
    if "model name" in facts:
        # Virtual machines give one name to many generations, and the numbers tell them apart.
        numbers = f"family {facts.get('cpu family')}, model {facts.get('model')}"
        return f"{facts['model name']} ({numbers})"
    if "CPU part" in facts:  # an ARM processor has a part number and no name
        return f"{platform.machine()} (part {facts['CPU part']})"
    if platform.system() == "Darwin":
        return _command_output("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    return platform.processor() or platform.machine()


def _read_linux_cpuinfo() -> dict[str, str]:
    """Return the fields that /proc/cpuinfo has for the first core, or none on another system."""
    try:
        text = Path("/proc/cpuinfo").read_text()
    except OSError:
        return {}
    first_core = text.split("\n\n")[0]
    facts = {}
    for line in first_core.splitlines():
        key, _, value = line.partition(":")
        facts[key.strip()] = value.strip()
    return facts


@cache
def gpus() -> list[str]:
    """List the NVIDIA cards that this process may use, each as "NVIDIA H100, driver 550.54".

    The list comes from nvidia-smi, because starting CUDA would take some of the cards' memory.
    """
    output = _command_output(
        "nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"
    )
    lines = (output or "").splitlines()  # each is "name, driver version"
    cards = [re.sub(r", *", ", driver ", line, count=1) for line in lines]
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible_devices is None:
        return cards
    return _visible_cards(cards, visible_devices)


def _visible_cards(cards: list[str], visible_devices: str) -> list[str]:
    """List the cards that `visible_devices`, the value of CUDA_VISIBLE_DEVICES, selects.

    A value such as "0,2" selects cards by position. A value such as "GPU-8932f937" selects them by
    id, but `cards` has no ids. In that case each distinct model is listed, with the value after it
    in brackets.
    """
    devices = [device.strip() for device in visible_devices.split(",")]
    if all(_is_position(device) for device in devices):
        return [card for position, card in enumerate(cards) if str(position) in devices]
    distinct_models = dict.fromkeys(cards)
    return [f"{model} ({visible_devices})" for model in distinct_models]


def _is_position(device: str) -> bool:
    """Tell a position such as "2" from a card's id. "" and "-1" are positions that no card has."""
    return re.fullmatch(r"-?\d*", device) is not None


class GitState(NamedTuple):
    """The commit that is checked out, and how the working tree differs from that commit."""

    commit: str | None  # None outside a git repository
    is_dirty: bool  # whether any tracked file has been edited
    # A digest of the edits and of the untracked Python files, or None if it could not be made.
    uncommitted: str | None = None


def git_state(root: str) -> GitState:
    """Ask git for the state of the repository that holds the folder `root`."""
    # Without optional locks, `git status` can't get in the way of the user's own git commands.
    git = ("git", "--no-optional-locks", "-C", root)
    commit = _command_output(*git, "rev-parse", "--verify", "HEAD")
    if not commit:
        return GitState(commit, is_dirty=False)
    changes = _command_output(*git, "status", "--porcelain", "--untracked-files=no")
    return GitState(commit, is_dirty=bool(changes), uncommitted=_digest_uncommitted(git, root))


def _digest_uncommitted(git_command: tuple[str, ...], root: str) -> str | None:
    """Digest the edits of tracked files, and the untracked Python files below `root`.

    The digest shows whether two runs on the same commit also had the same uncommitted code.
    `git_command` is the start of a command line, such as ("git", "-C", root).

    Return None if git fails, a file can't be read, or there are too many untracked files.
    """
    diff_arguments = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "HEAD")
    untracked_arguments = ("ls-files", "-z", "--others", "--exclude-standard", "*.py")
    edits = _command_output(*git_command, *diff_arguments)
    listing = _command_output(*git_command, *untracked_arguments)
    if edits is None or listing is None:
        return None
    names = [name for name in listing.split("\0") if name]
    if len(names) > _MAX_UNTRACKED_FILES:
        return None
    try:
        untracked = [(name, Path(root, name).read_bytes()) for name in names]
    except OSError:
        return None
    return hashlib.sha256(ascii([edits, untracked]).encode()).hexdigest()[:_DIGEST_LENGTH]


def _command_output(*command: str) -> str | None:
    """Run a program and return what it prints, or None if it is missing, fails or hangs."""
    try:
        process = subprocess.run(
            command, capture_output=True, timeout=_COMMAND_TIMEOUT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return process.stdout.decode(errors="replace").strip()
