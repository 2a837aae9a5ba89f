"""What a page says of the method behind a check."""

import numpy as np
from msgspec.structs import replace

from pytest_claims import metric
from pytest_claims.reports.methods import describe_range


def test_a_metrics_range_is_described_as_its_edition_drew_it(claim):
    errors = np.random.default_rng(0).normal(size=50)
    check = claim.measure(metric(lambda errors: np.sqrt(np.mean(errors**2)), errors))
    assert describe_range(check) == (
        "The 95% range is the jackknife's interval, with the error from leaving out each row "
        "(which suits a smooth metric), two-sided. It allows for the metric's limits and bias."
    )
    assert describe_range(replace(check, rules=2)).startswith("The 95% range is Student's t")
