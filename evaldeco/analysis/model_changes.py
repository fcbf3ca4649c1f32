"""Find what changed between two runs in the models that a task called, and in their settings."""

from typing import Any, NamedTuple

from evaldeco.records.models import Models, merged_settings


class ModelChange(NamedTuple):
    name: str
    """The name is "model", or that of a setting."""
    before: list[Any]
    after: list[Any]


def model_changes(before: Models, after: Models) -> list[ModelChange]:
    """Return what differs. Where a run saw no call, nothing is known to differ."""
    if not (before and after):
        return []
    old = {"model": list(before), **merged_settings(before.values())}
    new = {"model": list(after), **merged_settings(after.values())}
    changes = (ModelChange(name, old.get(name, []), new.get(name, [])) for name in old | new)
    return [change for change in changes if change.before != change.after]
