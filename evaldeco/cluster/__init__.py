"""Run trials in other processes, on this machine or across a Dask cluster.

dispatch -> pool -> Dask -> relay -> worker
the coordinator             a Dask worker, and the process that it starts for the run
"""

from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from evaldeco.errors import EvaldecoError

if TYPE_CHECKING:
    from evaldeco.config import Project
    from evaldeco.execute.backend import Backend
    from evaldeco.session.requests import RunRequest


def dask_backend(
    project: "Project", request: "RunRequest", workers: int | None, address: str | None
) -> "AbstractContextManager[Backend]":
    """Open a back end on the cluster at `address`, or else on that many local `workers`.

    Any thread may exit the context.
    """
    if find_spec("distributed") is None:
        flag = "--dask" if address else "--workers"
        raise EvaldecoError(f"{flag} needs the dask extra: pip install 'evaldeco[dask]'.")
    from evaldeco.cluster.backend import opened  # Not above: a worker's process needs no Dask.

    return opened(project, request, workers, address)
