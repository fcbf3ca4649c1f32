"""Find how long a server asked its client to wait, wherever an SDK's exception keeps that."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

MAX_CAUSES = 20

_HEADER_PLACES: tuple[Callable[[Any], Any], ...] = (
    lambda error: error.response.headers,
    lambda error: error.headers,
    lambda error: error.litellm_response_headers,
    lambda error: error.response["ResponseMetadata"]["HTTPHeaders"],  # botocore
)
_BODY_PLACES: tuple[Callable[[Any], Any], ...] = (
    lambda error: error.details,  # google-genai
    lambda error: error.body,
    lambda error: error.response.json(),
)


def hinted_wait(error: object) -> float:
    """Return the longest wait in seconds that an error or its causes ask for, or else 0."""
    hints = (hint for each in _with_causes(error) for hint in _hints(each))
    return max((hint for hint in hints if 0 < hint < math.inf), default=0.0)


def _with_causes(error: object) -> list[object]:
    errors = [error]
    for each in errors:
        if isinstance(each, BaseException) and len(errors) < MAX_CAUSES:
            errors += filter(None, [each.__cause__ or each.__context__])
            errors += each.exceptions if isinstance(each, BaseExceptionGroup) else ()
    return errors


def _hints(error: object) -> Iterator[float]:
    # Any error may arrive here, with anything in these places.
    for place in _HEADER_PLACES:
        with suppress(Exception):
            yield _header_hint({name.lower(): str(each) for name, each in place(error).items()})
    for place in _BODY_PLACES:
        with suppress(Exception):
            yield from _retry_delays(place(error))


def _header_hint(headers: dict[str, str]) -> float:
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(ValueError):
        return float(headers["retry-after"])
    return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()


def _retry_delays(body: object) -> Iterator[float]:
    """Yield each `"retryDelay": "20s"` in the body of one of Google's errors."""
    if isinstance(body, dict):
        if "retryDelay" in body:
            yield float(body["retryDelay"].removesuffix("s"))
        body = list(body.values())
    if isinstance(body, list):
        for each in body:
            yield from _retry_delays(each)
