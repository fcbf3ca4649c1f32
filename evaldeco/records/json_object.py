"""Define what every object of the public JSON has in common."""

from typing import Any

import msgspec

OMITTED: Any = msgspec.UNSET
"""A key with this default is left out of the JSON where it does not apply."""


class JsonObject:
    """A struct with this base is printed as JSON, and can be read by key like that JSON."""

    __slots__ = ()

    def keys(self) -> list[str]:
        """Return the keys that this object has in the JSON, in order."""
        return list(json_fields(self))

    def __getitem__(self, key: str) -> Any:
        return json_fields(self)[key]

    def __contains__(self, key: str) -> bool:
        return key in json_fields(self)

    def get(self, key: str, default: Any = None) -> Any:
        return json_fields(self).get(key, default)


def json_fields(struct: Any) -> dict[str, Any]:
    """Return a struct's values by their JSON keys, without those that are omitted."""
    pairs = zip(struct.__struct_encode_fields__, msgspec.structs.astuple(struct), strict=True)
    return {key: value for key, value in pairs if value is not OMITTED}
