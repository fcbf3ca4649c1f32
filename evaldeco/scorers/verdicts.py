"""Read a judge's verdict from the JSON in its reply. In any doubt, there is no verdict."""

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

_REASONING = r"(?:\w{1,10}:)?(?:think|thinking|thoughts?|reasoning|reflection|analysis|scratchpad)"
_REASONING_TAG = re.compile(
    rf"""(?P<opens> <{_REASONING}> | \[THINK\] | ◁think▷
                  | <\|begin_of_thought\|> | <\|channel\|>analysis )
       | (?P<closes> </{_REASONING}> | \[/THINK\] | ◁/think▷
                  | <\|end_of_thought\|> | <\|channel\|>final )""",
    re.IGNORECASE | re.VERBOSE,
)
_TAG_OR_OBJECT = re.compile(
    f"{_REASONING_TAG.pattern}|{_OBJECT_START.pattern}", _REASONING_TAG.flags
)


class Judgement(NamedTuple):
    verdict: str
    rationale: str


class UnusableReply(Exception):
    """The message says what is wrong with a reply, both to the judge and to the user."""


def read_judgement(reply: str, labels: Sequence[str], judged: str) -> Judgement:
    """Return the reply's one verdict. One that it quotes from the `judged` data does not count."""
    return _agreed(_own_objects(reply, judged), labels)


def read_judgements(
    reply: str, labels: Sequence[str], judged: str, criteria: Sequence[str]
) -> dict[str, Judgement]:
    """Return the reply's one verdict for each criterion, which stands under its name."""
    objects, judgements = _own_objects(reply, judged), {}
    for name in criteria:
        try:
            judgements[name] = _agreed([fields.get(name.lower()) for fields in objects], labels)
        except UnusableReply as error:
            raise UnusableReply(f'for "{name}", {error}') from None
    return judgements


def _own_objects(reply: str, judged: str) -> list[dict[str, Any]]:
    answer = _without_reasoning(reply)
    # An object that stands alone is the judge's own, unless a quoted tag made it stand alone.
    alone = _FENCE.sub("", reply if _REASONING_TAG.search(judged) else answer).strip()
    return [fields for text, fields in _objects(answer) if text == alone or text not in judged]


def _agreed(objects: Sequence[Any], labels: Sequence[str]) -> Judgement:
    judgements = [
        Judgement(_label(fields["verdict"], labels), as_text(fields.get("rationale")))
        for fields in objects
        if _has_verdict(fields)
    ]
    if not judgements:
        raise UnusableReply('it has no JSON object with a "verdict"')
    if len({judgement.verdict for judgement in judgements}) > 1:
        raise UnusableReply("it gives verdicts that disagree")
    return judgements[-1]


def _has_verdict(value: Any) -> bool:
    return isinstance(value, dict) and "verdict" in value


def _without_reasoning(reply: str) -> str:
    """Cut out the blocks in which a reasoning model tries out verdicts."""
    kept: list[str] = []
    start = depth = 0
    for tag in _reasoning_tags(reply):
        if tag["opens"]:
            if not depth:
                kept.append(reply[start : tag.start()])
            depth += 1
        elif depth:
            depth -= 1
        else:  # Many chat templates open the block themselves, so the reply only closes it.
            kept.clear()
        start = tag.end()
    if depth:
        raise UnusableReply("it is cut off in its reasoning")
    return "".join(kept) + reply[start:]


def _reasoning_tags(reply: str) -> Iterator[re.Match[str]]:
    """Yield the tags that stand outside JSON, since a rationale may mention one."""
    position = malformed = 0
    while found := _TAG_OR_OBJECT.search(reply, position):
        position = found.end()
        if found.lastgroup:
            yield found
        elif malformed <= MAX_MALFORMED:
            try:
                _, position = _DECODER.raw_decode(reply, found.start())
            except (ValueError, RecursionError, UnusableReply):
                malformed += 1


def _objects(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each outermost JSON object, with its source. Nothing inside a malformed one counts."""
    end = malformed = 0
    while opening := _OBJECT_START.search(text, end):
        start = opening.start()
        try:
            fields, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = _end_of_braces(text, start)
            malformed += 1
            if _VERDICT_KEY.search(text, start, end) or malformed > MAX_MALFORMED:
                raise UnusableReply("its JSON is malformed") from None
        else:
            yield text[start:end], fields


def _end_of_braces(text: str, start: int) -> int:
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    raise UnusableReply("it is cut off")


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key.lower() for key, value in pairs if key.lower() == "verdict" or _has_verdict(value)]
    if len(set(keys)) < len(keys):
        raise UnusableReply("it gives more than one verdict")
    return {key.lower(): value for key, value in pairs}


def _label(value: Any, labels: Sequence[str]) -> str:
    given = as_label(value)
    for label in labels:
        if as_label(label) == given:
            return label
    raise UnusableReply(f"its verdict {value!r:.40} is not one of {as_text(labels)}")


# Not strict, because models put raw line breaks in strings.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_fields)
