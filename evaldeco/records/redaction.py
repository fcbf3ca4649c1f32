"""Keeps credentials out of what is stored. Spans and errors hold headers and URLs unasked."""

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

REDACTED = "[redacted]"

_SECRET = (
    r"authorization|cookies?|password|passwd|secret|credentials?|connection[_.-]?string"
    r"|(?:api|access|secret|private|subscription)[_.-]?key"
    r"|(?:access|auth|api|bearer|id|refresh|security|session)[_.-]?token"
)
_SECRET_NAME = (
    rf"(?:{_SECRET})$|(?:^|[_.-])headers?(?:\.|$)|(?:^|\.)token$"
    r"|^url\.query$|command_(?:args|line)$"
)
_SECRET_VARIABLE = "KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL"
_KEY_ENDINGS = ("API_KEY", "ACCESS_KEY", "SECRET_KEY", "API_TOKEN", "AUTH_TOKEN", "HF_TOKEN")
_URL_NAMES = {"url.full", "http.url", "http.target"}
# Each is a word to look for first, which is far quicker, and a pattern whose group 1 is kept.
_SECRETS_IN_TEXT = [
    (("bearer ",), r"(bearer )(?=[\w.~+/-]*\d|[\w.~+/-]{20})[\w.~+/=-]{8,}"),
    (("sk-",), r"()\bsk-[\w-]{20,}"),
    (("://",), r"(://)[^\s/@\"']+(?=@)"),
    (("=",), rf"([?&][\w-]{{0,30}}?(?:{_SECRET}|key|token|sig|signature)=)[^\s&\"'\\]+"),
    (
        ("authoriz", "cookie", "passw", "secret", "credential", "connection", "key", "token"),
        rf"((?:{_SECRET})(?:\\?[\"']\s*:|=)\s*\\?([\"']))(?:(?!\\?\2)[^\n])+",
    ),
]


class Redactor:
    def __init__(self) -> None:
        # Short values, such as "true" or a local server's "unused", are also ordinary words.
        values = (os.environ[name] for name in os.environ if _is_secret_variable(name))
        self._keys = [value for value in values if len(value) >= 16]

    def fields(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self._value(str(value).partition("?")[0] if name in _URL_NAMES else value)
            for name, value in attributes.items()
            if not is_secret_name(name)
        }

    def text(self, text: str) -> str:
        text = str(text)
        for key in self._keys:
            text = text.replace(key, REDACTED)
        lowered = text.lower()
        for words, pattern in _SECRETS_IN_TEXT:
            if any(word in lowered for word in words):
                text = re.sub(pattern, rf"\1{REDACTED}", text, flags=re.IGNORECASE)
        return text

    def _value(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return self.fields(value)
        if isinstance(value, list | tuple):
            return [self._value(each) for each in value]
        return self.text(value) if isinstance(value, str) else value


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_NAME, name, re.IGNORECASE))


@functools.lru_cache(maxsize=4096)
def _is_secret_variable(name: str) -> bool:
    return bool(re.search(_SECRET_VARIABLE, name.upper()))


def api_keys() -> list[str]:
    """The values of the variables that can only be credentials. STOP_TOKEN is not one."""
    named = [name for name in os.environ if name.upper().endswith(_KEY_ENDINGS)]
    return [key for name in named if len(key := os.environ[name]) >= 8 and " " not in key]
