"""Represent evals, load errors and the verdict as nodes of pytest's tree."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pytest

from evaldeco.collect.plan import Plan
from evaldeco.records.runs import LoadError
from evaldeco.reports.run_report import load_error_blocks
from evaldeco.reports.terminal import plain_text

Check = Callable[[Plan], str | None]
"""A check runs an eval, and returns why it failed or else None."""


class EvalFile(pytest.File):
    def __init__(self, *, plans: list[Plan], check: Check, **options: Any) -> None:
        super().__init__(**options)
        self._plans, self._check = plans, check

    def collect(self) -> Iterable[pytest.Item]:
        for plan in self._plans:
            yield EvalItem.from_parent(self, name=plan.name, plan=plan, check=self._check)


class EvalItem(pytest.Item):
    def __init__(self, *, plan: Plan, check: Check, **options: Any) -> None:
        super().__init__(**options)
        self.plan, self._check = plan, check
        self.add_marker("evals")
        self.extra_keyword_matches.update(plan.settings.tags)

    def runtest(self) -> None:
        if failure := self._check(self.plan):
            pytest.fail(failure, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.plan.case.place.line - 1, f"eval {self.name}"


class LoadErrors(pytest.Collector):
    def __init__(self, *, errors: list[LoadError], **options: Any) -> None:
        super().__init__(nodeid=options["name"], **options)
        self._errors = errors

    def collect(self) -> Iterable[pytest.Item]:
        for error in self._errors:
            name = error.eval or error.message.partition(": ")[0]
            yield LoadErrorItem.from_parent(self, name=name, error=error)


class LoadErrorItem(pytest.Item):
    """A load error fails as a test, since a collection error would stop the other evals."""

    def __init__(self, *, error: LoadError, **options: Any) -> None:
        super().__init__(**options)
        self.error = error
        self.add_marker("evals")

    def runtest(self) -> None:
        pytest.fail(plain_text(load_error_blocks([self.error])).strip(), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"loading {self.name}"


class VerdictItem(pytest.Item):
    """The last test rechecks the rows that moved, and fails unless the gate passes."""

    def __init__(self, *, check: Callable[[], str | None], **options: Any) -> None:
        super().__init__(nodeid=f"evals::{options['name']}", **options)
        self._check = check
        self.add_marker("evals")

    def runtest(self) -> None:
        if failure := self._check():
            pytest.fail(failure, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, "the verdict of the evals"
