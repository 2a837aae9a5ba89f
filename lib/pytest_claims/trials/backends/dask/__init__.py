"""Running trials on a Dask cluster, in new interpreters that its workers start.

- `backend` sends trials to the cluster, and checks each reply. Start there.
- `connection` talks to the scheduler, and notices when it is lost.
- `worker` has the functions that run on a worker.

Dask itself is imported only once a connection is made, since it is an optional dependency.
"""

from pytest_claims.trials.backends.dask.backend import Dask
from pytest_claims.trials.backends.dask.connection import Connection

__all__ = ["Connection", "Dask"]
