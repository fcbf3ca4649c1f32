"""Decide when a model request may be answered from an earlier run, and under which key."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl

from xxhash import xxh3_128_hexdigest

from evaldeco.dsl.scope import TrialScope, open_cached_calls
from evaldeco.records.redaction import is_secret_name

_INCIDENTAL = re.compile(
    r"key|user-agent|content-length|accept-encoding|connection|x-server-timeout"
    r"|x-stainless-.*|x-goog-api-client|amz-sdk-.*|x-amz-(date|content-sha256)"
    r"|traceparent|tracestate|baggage|(x-)?b3(-.*)?|x-datadog-.*|.*-trace(-id|-context)?"
    r"|.*(idempotency-key|request-id|correlation-id)"
)
"""These headers and query fields cannot change the answer. Any that is not known counts."""

_SERVER_STATE = ("conversation", "prompt", "background", "promptVariables")
"""With one of these keys, the answer depends on something that the server keeps and may change."""


def may_replay(scope: TrialScope, request: Mapping[str, Any]) -> bool:
    """Tell whether the running code has asked for its model requests to be cached."""
    if scope.cache is None or not (scope.replays_all or open_cached_calls.get()):
        return False
    return not any(request.get(key) for key in _SERVER_STATE)


def request_identity(
    address: str, query: str, headers: Mapping[Any, Any], body: bytes | str
) -> list[Any]:
    """Return all of a request that can change its answer, for a key to be hashed from."""
    content = xxh3_128_hexdigest(body.encode() if isinstance(body, str) else body)
    return [address, _significant(parse_qsl(query)), _significant(headers.items()), content]


def _significant(fields: Iterable[tuple[Any, Any]]) -> list[list[str]]:
    named = ([_text(name).lower(), _text(value)] for name, value in fields)
    return sorted(f for f in named if not (_INCIDENTAL.fullmatch(f[0]) or is_secret_name(f[0])))


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
