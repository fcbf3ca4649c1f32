"""Take whatever looks like a credential out of spans and errors, which quote headers unasked."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from evaldeco.records.credentials import Credentials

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
        self._credentials = Credentials()

    def fields(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self._value(str(value).partition("?")[0] if name in _URL_NAMES else value)
            for name, value in attributes.items()
            if not is_secret_name(name)
        }

    def text(self, text: str) -> str:
        text = self._credentials.out_of_text(str(text))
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
