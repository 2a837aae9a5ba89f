"""Records and checks made without a pytest run."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from pytest_claims import CheckFailed, Claim, record, trial
from pytest_claims.options import Settings
from pytest_claims.rules import sequential_test
from pytest_claims.sampling import Sampler
from pytest_claims.seeds import block_seeds
from pytest_claims.trials.engine import Engine


def normal(*, seed, mean):
    return np.random.default_rng(seed).normal(mean)


def checked(folder, block, mean, budget):
    """A real check, through the verb."""
    settings = Settings(**dict.fromkeys(Settings._fields))._replace(
        run_id="run", started=0, root=str(folder), block=block, alpha=0.001, threads=1
    )
    claim = Claim("key", Sampler(Engine(settings, [], None), settings, lambda *_: ""))
    with suppress(CheckFailed):
        claim.greater(trial(normal, mean=mean), 0, max_seeds=budget)
    return claim.checks[0]


def simulated_claim(name, values, block=0, verb="greater", region=(0.0, None), **fields):
    """A claim whose check read these values until it was decided."""
    rule = "betting" if verb == "usually" or "bounds" in fields else "t"
    check = record.Check(
        key=f"{name}#1", verb=verb, verdict=None, region=region, alpha=0.001, rule=rule, **fields
    )
    test, x = sequential_test(check), np.asarray(values, dtype=float)
    n = next((n for n in range(2, len(x)) if test.verdict(x[:n])), len(x))
    check.verdict, check.max_seeds = test.verdict(x[:n]) or "inconclusive", len(x)
    check.seeds, check.values = list(block_seeds(block, n)), x[:n].tolist()
    check.estimate, check.sides = float(x[:n].mean()), [f"{name}()", "0"]
    check.interval = record.as_ends(test.interval(x[:n]))
    outcome = "passed" if check.verdict == "supported" else "failed"
    return record.Claim(
        id=name, key=name, statement=f"{name} holds.", verdict=check.verdict, outcome=outcome,
        checks=[check],
    )  # fmt: skip


def make_record(claims, block=0, night=0, partial=False, **environment):
    started = datetime(2026, 1, 1, 3, tzinfo=UTC) + timedelta(days=night)
    run = record.Run(
        id=f"night{night}",
        started=started.isoformat(timespec="milliseconds"),
        seed=block,
        complete=True,
        partial=partial,
        exit_code=int(any(claim.outcome == "failed" for claim in claims)),
        environment=record.Environment(**environment),
    )
    return record.Record(run=run, claims=claims)
