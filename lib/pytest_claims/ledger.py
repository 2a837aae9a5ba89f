"""The controller's account of a run: every selected claim, and what became of it."""

import json
from collections import Counter
from typing import Any

import msgspec
import pytest

from pytest_claims import record


class Ledger:
    def __init__(self, planned: list[dict[str, Any]]) -> None:
        self.claims = {entry["id"]: msgspec.convert(entry, record.Claim) for entry in planned}
        self.warnings: dict[str, None] = {}
        self.replayed: dict[str, list[str]] = {}
        self.latest_replay: dict[str, str] = {}
        self.decided = 0
        self._usage: dict[str, list[list[Any]]] = {}
        # Claims that would share a key go by their node ids, so that no history mixes them up.
        uses = Counter(claim.key for claim in self.claims.values())
        self._clashing = {key for key, count in uses.items() if count > 1}
        for claim in self.claims.values():
            self._make_key_unique(claim)

    def add(self, report: pytest.TestReport) -> None:
        """Take in a report. A claim that has been red stays red, and the report must agree."""
        earlier = self.claims.get(report.nodeid)
        crashed = str(report.when) == "???"
        if crashed and earlier:
            message = str(report.longrepr)
            if replay := self.latest_replay.get(earlier.id):
                message += f"\nReplay it with: {replay}"
            report.longrepr = f"{message}\nRepeat it with: {earlier.command}"
            claim = msgspec.structs.replace(earlier, verdict="error", message=message)
        elif text := getattr(report, "claim_json", None):
            payload = json.loads(text)
            del vars(report)["claim_json"]  # other plugins keep reports to the end of the run
            claim = msgspec.convert(payload["claim"], record.Claim)
            self._make_key_unique(claim)
            self.warnings |= dict.fromkeys(payload["warnings"])
            self.replayed[claim.id] = payload["replayed"]
            self._usage.setdefault(claim.id, payload["usage"])
        else:
            return

        red = report.outcome not in ("passed", "skipped")  # "failed", or "rerun" before a retry
        if earlier and earlier.outcome == "failed":
            if not red:
                report.outcome = "failed"
                report.longrepr = f"{earlier.message}\n\nA retry does not replace this verdict."
                vars(report).pop("wasxfail", None)
            return
        if earlier and report.when == "teardown" and not red:
            return
        xfailed = hasattr(report, "wasxfail")
        claim.outcome = (
            "failed" if red else "passed" if report.passed else "xfailed" if xfailed else "skipped"
        )
        if red and claim.message is None:
            claim.message = str(report.longrepr)
        self.decided += earlier is None or earlier.outcome == "not run"
        self.claims[claim.id] = claim

    def trials(self) -> record.Trials:
        """Counts the trials that verdicts rest on, so none that was computed ahead in vain."""
        tally, seen = record.Trials(), set()
        for rows in self._usage.values():
            for trial, seconds, cpu_seconds, reused, shareable in rows:
                if trial in seen:
                    tally.shared += 1
                elif reused:
                    tally.reused += 1
                else:
                    tally.computed += 1
                    tally.unshared += not shareable
                    tally.seconds += seconds
                    tally.cpu_seconds += cpu_seconds
                seen.add(trial)
        return tally

    def _make_key_unique(self, claim: record.Claim) -> None:
        if claim.key in self._clashing:
            for check in claim.checks:
                check.key = claim.id + check.key.removeprefix(claim.key)
            claim.key = claim.id
