import sys
import time

import pytest

from pytest_claims import trial
from pytest_claims.trials.identity.keys import Keys
from pytest_claims.trials.processes.child import Child
from pytest_claims.trials.processes.parcel import Packer


def test_the_reply_to_an_interrupted_request_is_not_taken_for_the_next(request):
    def echo(*, seed):
        time.sleep(0.3)
        return seed

    def time_out():
        raise TimeoutError

    keys = Keys(threads=1)
    task = keys.task(trial(echo).experiments[0])
    parcel = Packer(["test_*.py"], 1, keys).pack(task)
    child = Child(list(sys.path), hash_seed="1", quiet=True)
    request.addfinalizer(child.end)
    with pytest.raises(TimeoutError):
        child.ask(task.key, parcel, 1, wanted=time_out)
    assert child.ask(task.key, parcel, 2, wanted=lambda: True).result.value() == 2
