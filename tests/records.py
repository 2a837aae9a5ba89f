"""Records made without running a trial."""

from datetime import UTC, datetime, timedelta

import numpy as np
from msgspec.structs import replace

from pytest_claims import record
from pytest_claims.history.compare import compare
from pytest_claims.record.upgrade import upgraded
from pytest_claims.seeds import block_seeds


def simulated_claim(name, values, block=0, verb="greater", region=(0.0, None), **fields):
    """A claim whose check read these values until it was decided."""
    kind = "betting" if verb == "usually" or "bounds" in fields else "t"
    check = record.Check(
        key=f"{name}#1", verb=verb, verdict=None, region=region, alpha=0.001, rule=kind, **fields
    )
    rule, x = check.sequential_rule(), np.asarray(values, dtype=float)
    n = next((n for n in range(2, len(x)) if rule.verdict(x[:n])), len(x))
    found = rule.conclude(x[:n], 0)
    check = replace(
        check,
        verdict=found.verdict,
        interval=record.as_stored_interval(found.interval),
        max_seeds=len(x),
        seeds=list(block_seeds(block, n)),
        values=x[:n].tolist(),
        estimate=float(x[:n].mean()),
        sides=[f"{name}()", "0"],
    )
    outcome = "passed" if check.verdict == "supported" else "failed"
    return record.ClaimEntry(
        id=name, key=name, statement=f"{name} holds.", verdict=check.verdict, outcome=outcome,
        checks=[upgraded(check)],
    )  # fmt: skip


def make_record(claims, block=0, night=0, partial=False, **environment):
    started = datetime(2026, 1, 1, 3, tzinfo=UTC) + timedelta(days=night)
    run = record.RunEntry(
        id=f"night{night}",
        started=started.isoformat(timespec="milliseconds"),
        seed=block,
        complete=True,
        partial=partial,
        exit_code=int(any(claim.outcome == "failed" for claim in claims)),
        environment=record.Environment(**environment),
    )
    return record.Record(run=run, claims=claims)


def normal_sample(mean, block, size=64):
    return np.random.default_rng(block).normal(mean, 1, size)


def night(number, partial=False, versions=None, **means):
    claims = [
        simulated_claim(name, normal_sample(mean, number), number) for name, mean in means.items()
    ]
    return make_record(claims, number, number, partial, versions=versions or {})


def moved_checks(old, new):
    return [pair.now.key for pair in compare(old, new).moved]
