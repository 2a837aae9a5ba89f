from pytest_claims.checks.choose_rule import refuse_undecidable, rule_of  # BRIDGE
from pytest_claims.checks.decision import Aborted  # BRIDGE

__all__ = ["Aborted", "refuse_undecidable", "rule_of"]
