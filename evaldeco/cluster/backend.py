"""Hold a cluster open for one run, on an event loop that the user's code cannot block."""

import asyncio
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from evaldeco.cluster.clients import connected
from evaldeco.cluster.dask_pool import DaskPool
from evaldeco.cluster.dispatch import Dispatcher
from evaldeco.cluster.messages import Load
from evaldeco.cluster.pool import Pool, Shipment
from evaldeco.cluster.shipping import archive_of
from evaldeco.config import Project
from evaldeco.execute.backend import Backend
from evaldeco.execute.fixtures import tear_down_seconds
from evaldeco.execute.local import LocalExecutor
from evaldeco.session.requests import RunRequest

CLOSE_SECONDS = 0.9
"""A cluster that is slower to answer cleans up by itself, once this process is gone."""


@contextmanager
def opened(
    project: Project, request: RunRequest, workers: int | None, address: str | None
) -> Iterator[Backend]:
    if not request.collected.plans:  # There are only load errors to report.
        yield LocalExecutor
        return
    shipment = _shipment(project, request, is_remote=address is not None)
    loop, pool = asyncio.new_event_loop(), Future[Pool]()

    async def hold_open() -> None:
        async with connected(workers, address) as client:
            opening = DaskPool(client, shipment)
            try:
                await opening.open()
                pool.set_result(opening)
                await asyncio.Event().wait()
            finally:
                await opening.close()

    def work() -> None:
        try:
            loop.run_until_complete(holding)
        except BaseException as error:
            if not pool.done():
                pool.set_exception(error)

    holding = loop.create_task(hold_open())
    # Dask leaves tasks behind, and none has anything to tell the user.
    loop.set_exception_handler(lambda loop, context: None)
    thread = threading.Thread(target=work, name="evaldeco_cluster", daemon=True)
    thread.start()
    try:
        yield partial(Dispatcher, pool.result(), loop)
    finally:
        loop.call_soon_threadsafe(holding.cancel)
        thread.join(CLOSE_SECONDS + shipment.tear_down_seconds)


def _shipment(project: Project, request: RunRequest, is_remote: bool) -> Shipment:
    def relative(path: Path, start: Path) -> str:
        return Path(os.path.relpath(path, start)).as_posix()

    root, here, plans = project.root, Path.cwd(), request.collected.plans
    paths = [root / path for path in request.selection.paths] or project.paths
    load = Load(
        root=relative(root, here),
        paths=[relative(path, root) for path in paths],
        scorers={plan.name: [scorer.name for scorer in plan.scorers] for plan in plans},
    )
    tear_down = tear_down_seconds(plans)
    if is_remote:
        return Shipment(archive_of(project, plans), relative(here, root), load, tear_down)
    return Shipment(None, str(here), load, tear_down)
