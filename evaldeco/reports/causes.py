"""Put into words why rows broke: how their model calls differ, and what the rows share."""

from collections.abc import Iterator

from evaldeco.analysis.call_changes import CallChanges, Difference
from evaldeco.analysis.compare import Comparison
from evaldeco.analysis.gathering import Gathering, gatherings
from evaldeco.records.source import RunData
from evaldeco.reports.document import Excerpt, Line, line
from evaldeco.reports.wording import cut_middle, data_text, json_text

SAME_CALLS = "The captured model calls and their replies are the same in both runs."

_MESSAGES = {
    "system": "the system prompt",
    "user": "the user's message",
    "assistant": "the assistant's message",
    "tool": "a tool's result",
}


def gathering_lines(comparison: Comparison, after: RunData) -> Iterator[Line]:
    """Yield where each eval's broken rows gather. Between two variants, no row is broken."""
    for change in () if comparison.ranking else comparison.evals:
        for found in gatherings(change, after):
            yield line(f"{change.name}: {gathering_text(found)}")


def gathering_text(found: Gathering) -> str:
    value = data_text(found.value)
    return (
        f"{found.broken:,} of {found.all_broken:,} broken rows have {found.key} = {value},"
        f" against {found.rows:,} of all {found.all_rows:,} rows."
    )


def difference_text(difference: Difference) -> str:
    """Return a sentence that says where the calls differ, without quoting them."""
    call, name = f"Call {difference.call}", difference.name
    if difference.part == "call":
        return f"{call} is {'new' if difference.before is None else 'no longer made'}."
    what = {
        "model": "the model",
        "setting": f"the setting {name}",
        "reply": "the reply",
        "message": f"the result of {name}"
        if name
        else _MESSAGES.get(difference.role or "", f"the {difference.role} message"),
    }[difference.part]
    if difference.before is None or difference.after is None:
        return f"{call}: {what} is {'new' if difference.before is None else 'gone'}."
    return f"{call}: {what} differs{f' at line {difference.line}' if difference.line else ''}."


def call_excerpts(changes: CallChanges | None, length: int) -> Iterator[Excerpt]:
    """Yield each difference, with its two sides marked as in a patch."""
    if changes and not changes.differences:
        yield Excerpt("calls", SAME_CALLS)
    for difference in changes.differences if changes else ():
        old, new = difference.before or "", difference.after or ""
        if old.split() == new.split():  # Only JSON would show how the spacing differs.
            old, new = old and json_text(old), new and json_text(new)
        lines = [
            f"{sign} {each}"
            for sign, text in zip("-+", cut_to_difference(old, new, length), strict=True)
            for each in text.splitlines()
        ]
        yield Excerpt("calls", "\n".join([difference_text(difference), *lines]))


def cut_to_difference(old: str, new: str, length: int) -> tuple[str, str]:
    """Cut two texts to this length, so that the place where they first differ stays in view."""
    if old != new and cut_middle(old, length) == cut_middle(new, length):
        from rapidfuzz.distance import Prefix

        start = Prefix.similarity(old, new) - length // 4
        old, new = f"… {old[start:]}", f"… {new[start:]}"
    return cut_middle(old, length), cut_middle(new, length)
