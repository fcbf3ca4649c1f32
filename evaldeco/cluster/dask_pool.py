"""Keep a process of this run going on each of a Dask cluster's workers, as they come and go."""

import asyncio
import operator
import pkgutil
from contextlib import suppress
from time import monotonic
from typing import Any

from evaldeco import __version__
from evaldeco.cluster.pool import Pool, Shipment, answered
from evaldeco.errors import EvaldecoError

ROLL_CALL_SECONDS = 0.25
NO_WORKERS_SECONDS = 10
STRAGGLER_SECONDS = 5
UPLOADS_AT_ONCE = 4
FAILED_STARTS = 2


class DaskPool(Pool):
    def __init__(self, client: Any, shipment: Shipment) -> None:
        super().__init__(shipment)
        self._client = client
        self._serving: dict[str, asyncio.Task[None]] = {}
        self._relays: dict[str, Any] = {}
        self._uploads = asyncio.Semaphore(UPLOADS_AT_ONCE)
        self._last_trouble = ""

    async def open(self) -> None:
        """Wait for one worker, and briefly for the rest, lest the first get every row."""
        self._roll_call = asyncio.create_task(self._follow_cluster())
        while not self.ready:
            await self.change()
        with suppress(TimeoutError):
            async with asyncio.timeout(STRAGGLER_SECONDS):
                while len(self.ready) < self._workers:
                    await self.change()

    async def close(self) -> None:
        relays = list(self._relays.values())
        for task in (self._roll_call, *self._serving.values()):
            task.cancel()
        await asyncio.gather(*map(_stop, relays))

    @property
    def _workers(self) -> int:
        return sum(not task.done() for task in self._serving.values())

    async def _follow_cluster(self) -> None:
        scheduler, staffed_at = self._client.scheduler.address, monotonic()
        while monotonic() - staffed_at < NO_WORKERS_SECONDS:
            try:
                addresses = await answered(self._addresses())
            except Exception:
                self._fail(EvaldecoError(f"Lost the Dask scheduler at {scheduler}."))
                return
            for address in self._serving.keys() - addresses:
                self._serving.pop(address).cancel()
            for address in addresses - self._serving.keys():
                self._serving[address] = asyncio.create_task(self._serve(address))
            if self._workers:
                staffed_at = monotonic()
            await asyncio.sleep(ROLL_CALL_SECONDS)
        problem = f"The Dask cluster has had no workers for {NO_WORKERS_SECONDS} s."
        self._fail(
            EvaldecoError(
                f"{problem} Start one with `dask worker {scheduler}`.{self._last_trouble}"
            )
        )

    async def _addresses(self) -> set[str]:
        asking = asyncio.ensure_future(self._client.nthreads())
        # Dask would spend half a minute trying to reconnect, though the actors are gone by then.
        while self._client.status == "running" and not asking.done():
            await asyncio.wait([asking], timeout=ROLL_CALL_SECONDS)
        if asking.cancel():
            raise ConnectionError
        return set(asking.result())

    async def _serve(self, address: str) -> None:
        try:
            relay = self._relays[address] = await self._start_relay(address)
            if archive := self._shipment.archive:
                async with self._uploads:
                    await relay.unpack(archive)
            failed_starts = 0
            while failed_starts < FAILED_STARTS:
                was_ready, how = await self._run_process(relay)
                failed_starts = 0 if was_ready else failed_starts + 1
            raise EvaldecoError(f"cannot load the project: {how}.")
        except EvaldecoError as refusal:
            who = f"The worker at {address}" if self._shipment.archive else "A worker"
            self._fail(EvaldecoError(f"{who} {refusal}"))
        except Exception as error:
            self._last_trouble = f"\nThe worker at {address} was given up: {error!r}"
            self.changed.set()
        finally:
            self._relays.pop(address, None)

    async def _start_relay(self, address: str) -> Any:
        """Start the relay by its name, since Dask hangs on an object that it cannot import."""
        client, only_there = self._client, {"workers": [address], "pure": False}
        install = f"Install evaldeco[dask]=={__version__} in its environment."
        try:
            asking = client.run(pkgutil.resolve_name, "evaldeco:__version__", workers=[address])
            if (version := (await answered(asking))[address]) != __version__:
                raise EvaldecoError(f"has evaldeco {version}. {install}")
            kind = client.submit(pkgutil.resolve_name, "evaldeco.cluster.relay:Relay", **only_there)
            return await client.submit(operator.call, kind, actor=True, **only_there)
        except ImportError as error:
            raise EvaldecoError(f"cannot import evaldeco: {error}. {install}") from error


async def _stop(relay: Any) -> None:
    with suppress(Exception):  # Its worker is gone, and the process went with it.
        await relay.stop()
