"""Records as users' data."""

import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import ROOT
from pytest_claims import record
from pytest_claims.record.files import dumps, load, loads, save_night
from records import make_record, night

FIXTURE = ROOT / "tests" / "data" / "format-1.json"
numbers = st.floats(allow_nan=False, allow_infinity=False)


@given(st.text(st.characters()), st.lists(st.floats()), st.none() | numbers, st.integers(0, 2**80))
def test_a_record_survives_a_round_trip(text, values, end, block):
    sample = {
        "seeds": list(range(len(values))),
        "values": list(map(record.as_stored_number, values)),
    }
    check = record.Check(
        key="k#1", verb="less", verdict="error", region=(None, end), error=text, **sample
    )
    claim = record.ClaimEntry(id=text, key="k", verdict="error", outcome="failed", checks=[check])
    written = make_record([claim], block=block)
    assert loads(dumps(written).encode()) == written


def test_the_format_1_fixture_opens_whole(tmp_path, command):
    def contains(whole, part):
        if isinstance(part, dict):
            return all(contains(whole[key], value) for key, value in part.items())
        if isinstance(part, list):
            return all(contains(*pair) for pair in zip(whole, part, strict=True))
        return whole == part

    opened = load(FIXTURE)
    assert contains(json.loads(dumps(opened)), json.loads(FIXTURE.read_text()))
    verdicts = {claim.verdict for claim in opened.claims}
    assert verdicts == {"supported", "refuted", "inconclusive", "error", None}
    assert command("report", FIXTURE, "--out", tmp_path)[0] == 0


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.replace(b'"format": 1,', b'"format": 1, "a later field": 0,'),
    ],
)
def test_a_resaved_record_opens(resave):
    assert loads(resave(FIXTURE.read_bytes())) == load(FIXTURE)


@pytest.mark.parametrize("started", ["2026-01-01T08:30+05:30", "2026-01-01 03:00Z", "20260101T03"])
def test_a_start_time_is_read_as_utc(started):
    resaved = night(0, a=3)
    resaved.run.started = started
    assert loads(dumps(resaved)) == night(0, a=3)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:500], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: '{"name": "a package"}', "not a pytest-claims record"),
        (lambda text: "[1]", "not a pytest-claims record"),
        (lambda text: '{"format": 1, "run": 3}', "not a pytest-claims record"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "in format 2, newer than 1"),
        (lambda text: text.replace('"alpha": 0.001', '"alpha": NaN'), "not strict JSON"),
        (lambda text: text.replace('"alpha": 0.001', '"alpha": 0'), "damaged"),
        (lambda text: text.replace('"seeds": [\n', '"seeds": [77,'), "damaged"),
    ],
)
def test_a_bad_file_is_named_and_never_touched(tmp_path, command, damage, words):
    save_night(night(0, a=3), tmp_path)
    bad = tmp_path / "bad.json"
    bad.write_text(content := damage(FIXTURE.read_text()))
    for args, expected in [
        (("history", tmp_path), 0),
        (("history", tmp_path, "--out", bad), 2),
        (("compare", bad, FIXTURE), 2),
        (("compare", FIXTURE, bad), 2),
        (("report", bad), 2),
    ]:
        code, text = command(*args)
        assert code == expected
        assert "bad.json is" in text
        assert words in text
    assert bad.read_text() == content


def test_a_missing_file_is_bad_input(tmp_path, command):
    assert command("compare", tmp_path / "none.json", FIXTURE)[0] == 2
    assert command("history", tmp_path / "none")[0] == 2
    assert command("history", tmp_path)[0] == 2
