"""Merge the models that trials called, and the settings that they called them with."""

from collections.abc import Iterable
from typing import Any

import msgspec

ModelSettings = dict[str, list[Any]]
"""Each setting's name leads to the values that were seen for it."""
Models = dict[str, ModelSettings]
"""Each model's name leads to its settings."""

MAX_VALUES = 5
"""An app may compute a setting for each row, so only this many of its values are kept."""

_sort_key = msgspec.json.Encoder(order="sorted").encode


def merged_models(many: Iterable[Models]) -> Models:
    """Return the union of these, which does not depend on their order."""
    by_name: dict[str, list[ModelSettings]] = {}
    for models in many:
        for name, settings in models.items():
            by_name.setdefault(name, []).append(settings)
    return {name: merged_settings(by_name[name]) for name in sorted(by_name)}


def merged_settings(many: Iterable[ModelSettings]) -> ModelSettings:
    seen: dict[str, dict[bytes, Any]] = {}
    for settings in many:
        for name, values in settings.items():
            seen.setdefault(name, {}).update({_sort_key(value): value for value in values})
    return {
        name: [seen[name][key] for key in sorted(seen[name])[:MAX_VALUES]] for name in sorted(seen)
    }
