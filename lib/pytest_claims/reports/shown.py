"""What a verb returns: a check that can show itself."""

from pytest_claims.record import Check
from pytest_claims.reports import sentences


class ShownCheck(Check, frozen=True):
    def __repr__(self) -> str:
        return sentences.statement(self)

    def _repr_html_(self) -> str:
        from pytest_claims.reports.pages import notebook_cell  # slow, and no use to a worker

        return notebook_cell(self)
