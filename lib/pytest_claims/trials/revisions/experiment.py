from pytest_claims.trials.revisions.call import RevisionCall as RevisionCall  # BRIDGE
from pytest_claims.trials.revisions.call import remove_copies  # BRIDGE
from pytest_claims.trials.revisions.resolver import RevisionResolver as RevisionResolver  # BRIDGE

close_checkouts = remove_copies  # BRIDGE
