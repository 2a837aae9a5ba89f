"""The digest of a logger, a lock or a mock follows what its author chose, and not its use."""

import io
import logging
import threading
from unittest import mock

import pytest

from pytest_claims.trials.fingerprints.fingerprint import Fingerprint


def digest(value, exact=True):
    return Fingerprint(lambda module: False, exact).digest_global(("module", "name"), value)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: logging.Logger("made directly"),
        lambda: logging.LoggerAdapter(logging.getLogger("adapted"), {}),
        lambda: logging.StreamHandler(io.StringIO(str(id(object())))),
        threading.Lock,
        threading.RLock,
        threading.Event,
        threading.Thread,
        mock.MagicMock,
        mock.AsyncMock,
        lambda: mock.MagicMock(spec=dict),
        lambda: mock.create_autospec(logging.Logger),
    ],
)
def test_two_that_were_made_alike_have_one_digest(make, exact):
    assert digest(make(), exact) == digest(make(), exact)


def test_using_a_mock_changes_nothing_and_setting_it_does():
    client = mock.MagicMock()
    client.chat.create.return_value = "yes"
    before = digest(client)
    client.chat.create("Is it?")
    client.other().more[0].upper()
    assert digest(client) == before

    digests = {before}
    for name, value in [("return_value", "no"), ("return_value", None), ("side_effect", KeyError)]:
        setattr(client.chat.create, name, value)
        digests.add(digest(client))
    client.model = "large"
    assert len({*digests, digest(client)}) == 5
