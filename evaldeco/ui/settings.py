"""Give the pages their database and gate, following the config as it is edited."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evaldeco.config import Project, find_project
from evaldeco.dsl.options import Gate
from evaldeco.errors import EvaldecoError

if TYPE_CHECKING:
    from evaldeco.watch import Watcher


class Settings:
    """`database` and `gate` are the command's own options, which win over the config."""

    def __init__(
        self,
        project: Project,
        database: Path | None = None,
        gate: Gate | None = None,
        watcher: "Watcher | None" = None,
    ) -> None:
        self.watcher = watcher
        self._project, self._gate = project, gate
        # A watcher's runs report their database, so under `dev` its path may be a computed one.
        self._database = os.devnull if watcher else database
        self._first_database = project.database
        self._as_written = self._read()

    def current(self) -> Project:
        if (written := self._read()) and written != self._as_written:
            self._project = self._as_written = written
        database = self._project.database
        if self.watcher:
            database = self.watcher.database or self._first_database
        return replace(self._project, database=database, gate=self._gate or self._project.gate)

    def _read(self) -> Project | None:
        """Read the config without running it. One that is broken in mid-edit changes nothing."""
        with suppress(EvaldecoError, OSError):
            return find_project(self._database, run_code=False)
        return None
