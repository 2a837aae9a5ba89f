"""Refuses a Python or a Mac for which the pinned torch has no build, before pip starts on it."""

import platform
import sys


def refusal(python: "tuple[int, ...]", mac: str, processor: str) -> str:
    if not (3, 11) <= python <= (3, 14):
        return "The pins serve Python 3.11 to 3.14. Choose one of them: make PYTHON=python3.11"
    if mac and (processor != "arm64" or int(mac.partition(".")[0]) < 14):
        return (
            "On a Mac, the pinned torch needs Apple silicon, an arm64 Python and macOS 14 or later."
            " The plugin alone needs no torch: pip install ."
        )
    return ""


if __name__ == "__main__":
    sys.exit(refusal(sys.version_info[:2], platform.mac_ver()[0], platform.machine()) or None)
