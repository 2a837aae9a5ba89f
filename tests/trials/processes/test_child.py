import time

import pytest

from pytest_claims import trial
from pytest_claims.trials.draws import Draw
from pytest_claims.trials.processes.child import Child
from pytest_claims.trials.processes.launch import Startup
from pytest_claims.trials.processes.pickled import PickledExperiments
from pytest_claims.trials.processes.pickler import dumps


def test_the_reply_to_an_interrupted_request_is_not_taken_for_the_next(request):
    def echo(*, seed):
        time.sleep(0.3)
        return seed

    def time_out():
        raise TimeoutError

    pickled = PickledExperiments(dumps({"echo": trial(echo).experiments[0]}), 1, [])
    child = Child(Startup.here(hash_seed="1").interpreter)
    request.addfinalizer(child.end)
    with pytest.raises(TimeoutError):
        child.ask(pickled, ("echo", Draw.of_seed(1)), wanted=time_out)
    assert child.ask(pickled, ("echo", Draw.of_seed(2))).result.value() == 2
