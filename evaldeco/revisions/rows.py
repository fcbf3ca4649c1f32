"""Read today's rows once, so that every revision gets the same ones from any dataset."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evaldeco.collect.collection import Collected
from evaldeco.collect.plan import Plan
from evaldeco.datasets.waiting import Wait
from evaldeco.execute.loop import run_on_kept_loop
from evaldeco.execute.rows import LiveRow
from evaldeco.records.rows import RowScores
from evaldeco.session.sources.base import JobSource, Rows, Wrapper, waiting_on


class HeldRows(Wrapper):
    def __init__(self, inner: JobSource, collected: Collected) -> None:
        super().__init__(inner)
        self.by_eval: dict[str, dict[int, LiveRow]] = {}
        """Each eval's rows are here by their position."""
        self.errors: dict[str, BaseException] = {}
        """Each eval whose rows could not all be read is here, with the error."""
        run_on_kept_loop(self._read_all(collected))

    def rows(self, plan: Plan, wait: Wait) -> Rows:
        for row in self.by_eval[plan.name].values():
            yield replace(row, result=replace(row.result, trials=[]))
        if plan.name in self.errors:
            raise self.errors[plan.name]

    def row_count(self, plan: Plan) -> int:
        return len(self.by_eval[plan.name])

    def identities(self, eval_name: str) -> list[RowScores]:
        """Return the rows in the form in which they are paired with a stored run's."""
        results = (row.result for row in self.by_eval[eval_name].values())
        return [RowScores(each.position, each.id, each.digest, "[]") for each in results]

    def named_paths(self, top: Path) -> Iterator[str]:
        """Yield the absolute paths inside a folder that the rows hold."""
        opening = msgspec.json.encode(os.path.join(top, ""))[:-1]
        quoted = re.compile(re.escape(opening) + rb'(?:[^"\\]|\\.)+"')
        for rows in self.by_eval.values():
            for row in rows.values():
                found = quoted.findall(bytes(row.result.input) + bytes(row.result.metadata))
                yield from (os.path.normpath(msgspec.json.decode(each)) for each in found)

    async def _read_all(self, collected: Collected) -> None:
        wait = waiting_on(asyncio.get_running_loop())
        for plan in collected.plans:
            collected.enter(plan)
            await asyncio.to_thread(self._read, plan, wait)

    def _read(self, plan: Plan, wait: Wait) -> None:
        held = self.by_eval[plan.name] = {}
        try:
            with closing(self._inner.rows(plan, wait)) as rows:
                for row in rows:
                    held[row.result.position] = row
        except BaseException as error:
            self.errors[plan.name] = error
