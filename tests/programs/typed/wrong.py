"""Mistakes with the API. A type checker must report each line that ends in `# wrong`."""

import math

import pytest_claims
from pytest_claims import (
    SEEDS,
    Claim,
    Quantity,
    Session,
    across,
    best_of,
    recorded,
    sampled_from,
    slope,
    trial,
)


def misspelt_names(claim: Claim, q: Quantity) -> None:
    pytest_claims.trail(print)  # wrong
    recorded("runs.csv").wehre(model="ours")  # wrong
    recorded([0.91, 0.93]).where(model="ours")  # wrong
    q.nmaed("accuracy")  # wrong
    (q == 1).nmaed("hit")  # wrong
    claim.graeter(q, 0)  # wrong
    print(claim.measure(q, seeds=5).maen)  # wrong
    claim.table({"ours": {"wine": q}}).to_latx()  # wrong
    print(claim.table({"ours": {"wine": q}})["ours", "wine"].blod)  # wrong


def misspelt_keywords(claim: Claim, q: Quantity) -> None:
    Session(sede=1)  # wrong
    claim.greater(q, 0, alhpa=0.05)  # wrong
    claim.less(q, {"base": q}, alhpa=0.05)  # wrong
    claim.usually(q > 0, share=0.9, bounds=(0, 1))  # wrong
    claim.measure(q, seed=5)  # wrong
    recorded("runs.csv", gruop="passage")  # wrong
    sampled_from([1, 2], ahaed=8)  # wrong


def wrong_values(claim: Claim, q: Quantity) -> None:
    claim.table({"ours": {"wine": q}}, overall="meen")  # wrong
    claim.table({"ours": {"wine": q}, "Smith": {"wine": "0.9"}})  # wrong
    claim.table({"ours": {"wine": q}}, best="higest")  # wrong
    claim.curve({"ours": [q, q]})  # wrong
    claim.curve({"ours": q}).to_frame("lo")  # wrong
    across({"wine": q}, "median")  # wrong
    q.across("task", "median")  # wrong
    best_of({0.1: q}, best="max")  # wrong
    best_of({0.1: recorded("runs.csv")})  # wrong
    slope([q, q])  # wrong
    q.fillna("inf")  # wrong
    claim.equal(q, q)  # wrong
    claim.greater(recorded("runs.csv"), 0)  # wrong
    claim.greater(q, 0, by="0.01")  # wrong
    trial(0.9)  # wrong
    SEEDS("8")  # wrong
    math.log(q)  # wrong
