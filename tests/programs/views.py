import pytest

from experiments import log_call, normal
from pytest_claims import trial

HOSTILE = '<script>window.hacked = 1</script> a|b `c` $x$ é 漢字 "q" <img src=x onerror=alert(1)>'


def fails(*, seed, text):
    raise ValueError("``` \x1b[31m" + HOSTILE)


@pytest.mark.headline
def test_with_figure(claim):
    """A picture comes with this one."""
    q = trial(normal, mean=9)

    def draw(axes, values):
        log_call(len(values))
        axes.plot(values)
        axes.set_title("漢字")

    claim.figure(draw, q, caption=HOSTILE)
    claim.greater(q, trial(normal, mean=2, sd=2))


@pytest.mark.expect_refuted(HOSTILE)
@pytest.mark.parametrize("text", [HOSTILE])
def test_hostile(claim, text):
    claim.greater(trial(normal).named(HOSTILE), 5, label=HOSTILE)


test_hostile.__doc__ = HOSTILE


def test_error(claim):
    claim.greater(trial(fails, text=HOSTILE), 0)


def test_printed(claim):
    claim.reproduces(trial(lambda seed: seed / 8), 0.26, within=0.1)


def test_share(claim):
    claim.usually(trial(normal) > 0, share=0.5)
