"""What `help()` shows of the record's classes."""

import doctest
import re

import pytest

from pytest_claims import record
from pytest_claims.record import checks, schema, tables


@pytest.mark.parametrize("module", [checks, schema, tables])
def test_the_examples_run(folder, module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "struct", [record.Record, record.RunEntry, record.ClaimEntry, record.Check, record.Cell]
)
def test_each_field_is_among_the_attributes(struct):
    headings = re.findall(r"^ *([\w, ]+) : ", struct.__doc__, flags=re.MULTILINE)
    assert set(struct.__struct_fields__) <= set(", ".join(headings).split(", "))
