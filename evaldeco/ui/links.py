"""Build the pages' addresses. Every filter is in the address, so that reload and Back work."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from evaldeco.records.media import Media

NO_BASELINE = "none"

_chosen_baseline: ContextVar[str | None] = ContextVar("chosen_baseline", default=None)


@dataclass(frozen=True)
class Address:
    path: str
    query: Mapping[str, object]

    def but(self, /, **changes: object) -> "Address":
        """Return this address with some parameters changed. None removes a parameter."""
        return Address(self.path, {**self.query, **changes})

    @property
    def fields(self) -> dict[str, object]:
        return {key: value for key, value in self.query.items() if value not in (None, "")}

    def __str__(self) -> str:
        return self.path + (f"?{urlencode(self.fields)}" if self.fields else "")


@contextmanager
def keeping_baseline(ref: str) -> Iterator[None]:
    """Make every link carry the baseline that the user chose, so no click flips the verdict."""
    token = _chosen_baseline.set(ref)
    try:
        yield
    finally:
        _chosen_baseline.reset(token)


def to(path: str, query: Mapping[str, object]) -> Address:
    return Address(path, {"against": _chosen_baseline.get(), **query})


def home(**query: object) -> Address:
    return to("/", query)


def run(run_id: str, filters: Mapping[str, object] | None = None, **query: object) -> Address:
    return to(f"/runs/{quote(run_id, safe='')}", {**(filters or {}), **query})


def row(run_id: str, position: int, query: Mapping[str, object]) -> Address:
    return to(f"{run(run_id).path}/rows/{position}", query)


def review(run_id: str, eval_name: str, row: int | None = None) -> Address:
    """Link to the review of a drawn row. By default it is the first that needs a label."""
    return to(f"/review/{quote(run_id, safe='')}", {"eval": eval_name, "row": row})


def label(row: Address) -> Address:
    """Link to the review of the row that has this page."""
    return Address(f"{row.path}/label", row.query)


def variants(run_id: str) -> Address:
    return to("/variants", {"run": run_id})


def media(stored: Media) -> str:
    return f"/media/{quote(stored.digest, safe='')}"


def evaluation(name: str, **query: object) -> Address:
    # Not in the path, where a browser would rewrite a name with slashes or dots.
    return to("/eval", {"name": name, **query})


def compare(before: str | None = None, after: str | None = None, **query: object) -> Address:
    """Link to a comparison. By default it is of the latest run with its baseline."""
    if query.get("from_eval"):  # `from` is then no baseline, so the chosen one travels beside it.
        return to("/compare", {"from": before, "to": after, **query})
    return Address("/compare", {"from": before or _chosen_baseline.get(), "to": after, **query})
