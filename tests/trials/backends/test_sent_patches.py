"""A patch reaches a new interpreter, or its target refuses to be used. No real call is made."""

import functools
import importlib
import multiprocessing
import sys
import threading
from contextlib import ExitStack, suppress
from unittest import mock

import pytest

from experiments import normal
from harness import QUICK, calls, git, write
from pytest_claims import ClaimError, Session, trial

pytestmark = pytest.mark.forks

SHOP = """
import functools

def pay(*_):
    with open("calls.log", "a") as log:
        print("paid", file=log)
    return -1000

def one(): return pay()
def two(amount): return pay()
def three(): return pay()
async def later(): return pay()

class Till:
    def open(self, drawer): return pay()

class Client:
    def send(self): return pay()
    def close(self): return pay()
    def refund(self): return pay()
    @property
    def balance(self): return pay()

CLIENT, HANDLERS, IS_LIVE = Client(), {"card": pay}, True

@functools.cache
def client():
    return Client()

def everything():
    import asyncio
    return [
        one(), two(5), three(), asyncio.run(later()), Till().open(1), Client().send(),
        Client().balance, CLIENT.close(), HANDLERS["card"](), pay() if IS_LIVE else 1,
        pay() if hasattr(Client, "refund") else 1,
    ]

def first(): return one()
def closing(): return client().close()
"""
MODEL = """
import random
import shop

def helper(): return shop.pay()
def unused(): return shop.pay()

def run(*, seed, what):
    return getattr(shop, what)() + random.Random(seed).gauss(0, 0.01)

def total(*, seed):
    with helper() as answer:
        return answer["level"] + sum(shop.everything()) + random.Random(seed).gauss(0, 0.01)
"""


@pytest.fixture
def shop(folder, monkeypatch):
    write(folder / "site-packages/shop.py", SHOP)
    monkeypatch.syspath_prepend(folder / "site-packages")
    return importlib.import_module("shop")


@pytest.fixture
def model(folder, shop):
    write(folder / "model.py", MODEL)
    return importlib.import_module("model")


@pytest.fixture
def session(model):
    with Session(fork=False, **QUICK) as opened:
        yield opened


def unsendable():
    answers = (1 for _ in range(10**6))
    return lambda *_: next(answers)


def test_every_kind_of_patch_is_sent(claim, folder, shop, model, monkeypatch):
    monkeypatch.setattr(shop, "three", functools.wraps(shop.three)(lambda: 1))
    monkeypatch.setattr("shop.IS_LIVE", False)
    monkeypatch.delattr(shop.Client, "refund")
    monkeypatch.setattr(model, "unused", unsendable())
    monkeypatch.setattr("os.getcwd", functools.partial(lambda _: str(folder), unsendable()))
    with ExitStack() as patches:
        enter = patches.enter_context
        enter(mock.patch("shop.one", return_value=1))
        enter(mock.patch("shop.two", autospec=True, side_effect=lambda amount: amount - 4))
        enter(mock.patch("shop.later", return_value=1))
        enter(mock.patch("shop.Till", autospec=True)).return_value.open.return_value = 1
        enter(mock.patch.object(shop.Client, "send", autospec=True, return_value=1))
        enter(mock.patch("shop.Client.balance", new_callable=mock.PropertyMock, return_value=1))
        enter(mock.patch.object(shop.CLIENT, "close", return_value=1))
        enter(mock.patch.dict(shop.HANDLERS, card=lambda: 1))
        enter(mock.patch("model.helper"))().__enter__.return_value = {"level": 100}
        check = claim.equal(trial(model.total), 111, within=0.5)
    assert (check.verdict, check.verified, calls(folder)) == ("supported", True, [])


def test_an_experiment_shares_a_mock_and_its_variables_with_the_patch(claim, shop):
    asked = []

    def counts(*, seed):
        asked.clear()
        two.return_value = 10
        return shop.first() + shop.two(0) + 100 * len(asked) + normal(seed=seed, sd=0.01)

    def one():
        asked.append(1)
        return 1

    with mock.patch("shop.one", one), mock.patch("shop.two") as two:
        check = claim.equal(trial(counts), 111, within=0.5)
    assert (check.verdict, check.verified, two.called, asked) == ("supported", True, False, [])


def insists(*, seed):
    while True:
        with suppress(BaseException):
            return importlib.import_module("shop").first()


def falls_back(_):
    with suppress(Exception):
        return importlib.import_module("shop").first()
    return 1


def in_a_pool(*, seed):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(falls_back, [seed])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("experiment", [insists, in_a_pool])
def test_a_patch_that_cannot_be_sent_is_named_though_caught(claim, folder, experiment):
    refused = pytest.raises(ClaimError, match=r"shop\.one, whose patch can't be sent.*generator")
    with mock.patch("shop.one", unsendable()), refused:
        claim.greater(trial(experiment), 0)
    assert calls(folder) == []


def test_a_patch_of_an_object_that_is_made_on_first_use(claim, folder, shop, model):
    refused = pytest.raises(ClaimError, match=r"shop\.Client\.close, whose patch")
    with mock.patch.object(shop.client(), "close", return_value=1), refused:
        claim.greater(trial(model.run, what="closing"), 0)
    assert calls(folder) == []


def test_each_import_has_the_patches_that_it_had_at_first(claim, folder):
    late = "import absent, shop\nLEVEL = shop.one() + absent.level()\nfrom shop import two\n"
    write(folder / "late.py", late + "def run(*, seed): return LEVEL + two(0) + seed * 1e-6")
    stub = mock.MagicMock(**{"level.return_value": 10})
    with (
        mock.patch.dict(sys.modules, absent=stub),
        mock.patch("shop.one", return_value=1),
        mock.patch("shop.two", return_value=100),
    ):
        check = claim.equal(trial(importlib.import_module("late").run), 111, within=0.5)
    assert (check.verdict, check.verified, calls(folder)) == ("supported", True, [])


def test_a_revision_makes_no_real_call(session, folder, model):
    write(folder / ".gitignore", "calls.log\n.claims_cache/\nsite-packages/")
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *words)
    old = trial(model.run, what="first").at("main")
    with mock.patch("shop.one", return_value=1):
        assert session.claim("Sent.").equal(old, 1, within=0.5).verdict == "supported"
    with mock.patch("shop.one", unsendable()), pytest.raises(ClaimError, match=r"shop\.one, whose"):
        session.claim("Not sent.").equal(old, 1, within=0.5)
    assert calls(folder) == []


LOCK = threading.Lock()
JUDGE = mock.MagicMock(**{"score.return_value": 9})


def test_a_lock_and_a_mock_of_the_test_file_are_sent(claim):
    def judged(*, seed, rival):
        with LOCK:
            return JUDGE.score() + rival() + normal(seed=seed, sd=0.01)

    check = claim.equal(trial(judged, rival=mock.Mock(return_value=1)), 10, within=0.5)
    assert (check.verdict, check.verified) == ("supported", True)
