"""Addresses. Whatever a page is filtered by is in its address, so reload and Back work."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlencode


@dataclass(frozen=True)
class Address:
    path: str
    query: Mapping[str, object]

    def but(self, /, **changes: object) -> "Address":
        """None removes a parameter."""
        return Address(self.path, {**self.query, **changes})

    @property
    def fields(self) -> dict[str, object]:
        return {key: value for key, value in self.query.items() if value not in (None, "")}

    def __str__(self) -> str:
        return self.path + (f"?{urlencode(self.fields)}" if self.fields else "")


def home(**query: object) -> Address:
    return Address("/", query)


def run(run_id: str, filters: Mapping[str, object] | None = None, **query: object) -> Address:
    return Address(f"/runs/{quote(run_id, safe='')}", {**(filters or {}), **query})


def row(run_id: str, position: int, query: Mapping[str, object]) -> Address:
    return Address(f"{run(run_id).path}/rows/{position}", query)


def evaluation(name: str, **query: object) -> Address:
    # Not in the path, where a browser would rewrite a name with slashes or dots.
    return Address("/eval", {"name": name, **query})


def compare(before: str | None, after: str | None, **query: object) -> Address:
    return Address("/compare", {"from": before, "to": after, **query})
