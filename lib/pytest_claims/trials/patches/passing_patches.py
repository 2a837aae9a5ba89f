from pytest_claims.trials.patches.temporary_patches import TemporaryPatches  # BRIDGE

PassingPatches = TemporaryPatches  # BRIDGE
