"""The unit "%" on values that are no fractions."""

import pytest

from experiments import normal
from pytest_claims import ClaimError, recorded, trial


def around(mean):
    return trial(normal, mean=mean, sd=mean / 100)


@pytest.mark.parametrize(
    "ask",
    [
        lambda c: c.greater(around(90.8).named("ours", unit="%"), 80),
        lambda c: c.less(around(80), around(90.8).named("ours", unit="%")),
        lambda c: c.usually(around(90.8).named("ours", unit="%") > 80, share=0.5),
        lambda c: c.measure((100 * around(9) / around(10)).named("ours", unit="%"), seeds=3),
        lambda c: c.table({"a": {"b": recorded([90.1, 91.5]).named("ours", unit="%")}}),
    ],
)
def test_values_in_per_cent_are_not_multiplied_again(claim, ask):
    with pytest.raises(ClaimError, match=r'ours averages 9\d.*unit="percent"'):
        ask(claim)


def test_a_ratio_may_exceed_all_and_a_doubtful_one_gets_a_note(claim):
    def measured(quantity, unit="%"):
        return claim.measure(quantity.named("size", unit=unit), seeds=3)

    assert measured(around(1.3)).notes == []
    assert "900%" in repr(measured(around(9) / around(1)))
    assert "percent" in repr(measured(around(90.8), "percent"))
    assert "in per cent already" in measured(around(3.2)).notes[0]
