from pytest_claims.checks import build_check  # BRIDGE

unanswered = build_check.unanswered_check  # BRIDGE
concluded = build_check.concluded_check  # BRIDGE
concluded_on = build_check.check_of_sample  # BRIDGE
as_yes_or_no = build_check.adjust_for_yes_or_no  # BRIDGE
condition_of = build_check.describe_condition  # BRIDGE
never_varied = build_check.never_varied  # BRIDGE
