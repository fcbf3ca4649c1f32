"""Connect a Dask client to the user's cluster, or to one that is started in this process."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import dask
from distributed import Client, Scheduler, Worker
from distributed.comm import inproc

from evaldeco.errors import EvaldecoError

CONNECT_SECONDS = 4

_LOOPBACK = "127.0.0.1"
_WITHOUT_MONITORING = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@asynccontextmanager
async def connected(workers: int | None, address: str | None) -> AsyncIterator[Client]:
    # What goes wrong is reported once, in the user's terms.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    async with AsyncExitStack() as stack:
        address = address or await _local_cluster(workers or 1, stack)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                client = await Client(address, asynchronous=True, set_as_default=False)  # type: ignore[no-untyped-call]
        except Exception as error:
            why = str(error) or f"no answer in {CONNECT_SECONDS} s"
            raise EvaldecoError(
                f"Cannot reach a Dask scheduler at {address}: {why}. "
                "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from error
        stack.push_async_callback(client.close)
        with client.as_current():  # Actors look their client up.
            yield client


async def _local_cluster(workers: int, stack: AsyncExitStack) -> str:
    """Start a cluster and return its address.

    Its workers only relay, so they share this process and need no port that others could use.
    """
    # Or Dask would look for this machine's public address, only to name things by it.
    inproc.global_manager._ip = inproc.global_manager._ip or _LOOPBACK
    scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    with dask.config.set({**_WITHOUT_MONITORING, "temporary-directory": scratch}):
        options: dict[str, Any] = {"protocol": "inproc://", "dashboard_address": f"{_LOOPBACK}:0"}
        scheduler = await stack.enter_async_context(Scheduler(dashboard=False, **options))
        scheduler.http_server.stop()
        for number in range(1, workers + 1):
            worker = Worker(scheduler.address, name=number, nthreads=1, memory_limit=0, **options)
            await stack.enter_async_context(worker)
            worker.http_server.stop()
    return str(scheduler.address)
