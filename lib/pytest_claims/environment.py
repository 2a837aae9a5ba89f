"""What a run ran on."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path


def package_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def versions(distributions: Iterable[metadata.Distribution] | None = None) -> dict[str, str]:
    """Every installed distribution. Of two with one name, the first on the path counts."""
    found: dict[str, str] = {}
    for distribution in distributions or metadata.distributions():
        # Two header lines are all that is needed, and parsing the rest takes ten times as long.
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        name, version = (re.search(rf"^{key}: *(\S+)", text, re.M) for key in ("Name", "Version"))
        if name and version:
            found.setdefault(package_name(name[1]), version[1])
    return dict(sorted(found.items()))


@cache
def cpu() -> str:
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
        facts = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
        if "model name" in facts:
            # Virtual machines give many generations one name; the numbers tell them apart.
            numbers = f"family {facts.get('cpu family')}, model {facts.get('model')}"
            return f"{facts['model name']} ({numbers})"
        if "CPU part" in facts:
            return f"{platform.machine()} (part {facts['CPU part']})"
    if platform.system() == "Darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    return platform.processor() or platform.machine()


@cache
def gpus() -> list[str]:
    """NVIDIA's cards with their driver. Asking nvidia-smi takes none of their memory."""
    listed = _output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    cards = [re.sub(r", *", ", driver ", line, count=1) for line in (listed or "").splitlines()]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return cards
    chosen = [each.strip() for each in visible.split(",")]
    if all(re.fullmatch(r"-?\d*", each) for each in chosen):
        return [card for number, card in enumerate(cards) if str(number) in chosen]
    return [f"{card} ({visible})" for card in dict.fromkeys(cards)]


def commit(root: str) -> tuple[str | None, bool]:
    """The checked-out commit, and whether tracked files differ from it."""
    git = ("git", "--no-optional-locks", "-C", root)
    head = _output(*git, "rev-parse", "--verify", "HEAD")
    return head, bool(head and _output(*git, "status", "--porcelain", "--untracked-files=no"))


def _output(*command: str) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
