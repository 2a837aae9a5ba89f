from pytest_claims.trials.backends.dask import Connection as Connection  # BRIDGE
