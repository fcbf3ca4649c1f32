"""Reads a judge's verdict from the JSON in its reply. In any doubt, there is no verdict."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from evaldeco.scorers.values import as_label, as_text

MAX_MALFORMED = 100
_OBJECT_START = re.compile(r'\{\s*(?:"|\Z)')
_BRACE = re.compile(r"[{}]")
_VERDICT_KEY = re.compile(r'"verdict"\s*:', re.IGNORECASE)
_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)


class Verdict(NamedTuple):
    label: str
    rationale: str


class NoVerdict(Exception):
    """Says what is wrong with a reply, to the judge and to the user."""


def read_verdict(reply: str, labels: Sequence[str], judged: str) -> Verdict:
    """`judged` is the data the judge was shown: a verdict quoted from it is not the judge's."""
    text = _after_thinking(reply.strip())
    bare = _FENCE.sub("", text).strip()
    verdicts = [
        Verdict(_label(fields["verdict"], labels), as_text(fields.get("rationale")))
        for source, fields in _objects(text)
        if "verdict" in fields and (source == bare or source not in judged)
    ]
    if not verdicts:
        raise NoVerdict('it has no JSON object with a "verdict"')
    if len({verdict.label for verdict in verdicts}) > 1:
        raise NoVerdict("it gives verdicts that disagree")
    return verdicts[-1]


def _after_thinking(reply: str) -> str:
    """Reasoning models try out verdicts in a block before their answer."""
    if not reply.startswith("<think>"):
        return reply
    _, closed, answer = reply.partition("</think>")
    if not closed:
        raise NoVerdict("it is cut off")
    return answer


def _objects(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each outermost JSON object, with its source. Nothing inside a malformed one counts."""
    end = malformed = 0
    while opening := _OBJECT_START.search(text, end):
        start = opening.start()
        try:
            fields, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = _end_of_braces(text, start)
            malformed += 1
            if _VERDICT_KEY.search(text, start, end) or malformed > MAX_MALFORMED:
                raise NoVerdict("its JSON is malformed") from None
        else:
            yield text[start:end], fields


def _end_of_braces(text: str, start: int) -> int:
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    raise NoVerdict("it is cut off")


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key.lower() for key, _ in pairs]
    if keys.count("verdict") > 1:
        raise NoVerdict("it gives more than one verdict")
    return {key.lower(): value for key, value in pairs}


def _label(value: Any, labels: Sequence[str]) -> str:
    given = as_label(value)
    for label in labels:
        if label.casefold() == given:
            return label
    raise NoVerdict(f"its verdict {value!r:.40} is not one of {as_text(labels)}")


# Not strict, because models put raw line breaks in strings.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_fields)
