"""Find the credentials in the environment, and take their values out of what is stored."""

import os
import re
from binascii import b2a_base64, crc_hqx
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

Record = TypeVar("Record")

REDACTION_MARK = "[redacted $"
"""A credential is replaced by this, the name of its variable and a closing bracket."""

_CREDENTIAL_NAME = (
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|HEADER|CONNECTION_?STRING)S?(?:_|$)"
    r"|(?:^|_)(?:AUTH|AUTHORIZATION|PASS|PAT|COOKIE)(?:_|$)"
)
_ABOUT_A_CREDENTIAL = ("_DIR", "_FILE", "_HOST", "_MODEL", "_NAME", "_PATH", "_SOCK", "_URL")
_PASSWORD_IN_URL = r"://[^\s/:@]*:([^\s/]+)@"
_JSON_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'

_seen: dict[str, str] = {}
"""Each form of a credential is remembered with its variable, which the app may later unset."""


class Credentials:
    """Redact the credentials that the environment holds now, or has held before."""

    def __init__(self) -> None:
        global _seen
        found = _forms_in(tuple(os.environ.items()))
        if not found.keys() <= _seen.keys():
            # The longest come first, so that a part is never replaced in place of the whole.
            _seen = dict(sorted((_seen | found).items(), key=lambda each: -len(each[0])))
        self.forms = _seen

    def occur_in(self, data: str | bytes) -> bool:
        if isinstance(data, bytes):
            return any(form.encode() in data for form in self.forms)
        return any(form in data for form in self.forms)

    def out_of_text(self, text: str) -> str:
        for form, name in self.forms.items():
            text = text.replace(form, f"{REDACTION_MARK}{name}]")
        return text

    def out_of_json(self, text: str) -> str:
        """Replace credentials inside the strings of some JSON, which stays valid."""

        def replaced(string: re.Match[str]) -> str:
            return msgspec.json.encode(self.out_of_text(msgspec.json.decode(string[0]))).decode()

        return re.sub(_JSON_STRING, replaced, text) if self.occur_in(text) else text

    def out_of_record(self, record: Record, kind: Any) -> Record:
        """Return the record itself or, if it holds a credential, a copy of that type without."""
        if not (self.forms and self.occur_in(encoded := msgspec.json.encode(record))):
            return record
        clean: Record = msgspec.json.decode(self.out_of_json(encoded.decode()), type=kind)
        return clean

    def seal(self, data: bytes) -> bytes:
        """Replace each credential in some bytes by a reference that `unseal` can look up."""
        for form, name in self.forms.items():
            data = data.replace(form.encode(), _reference(form, name))
        return data

    def unseal(self, data: bytes) -> bytes | None:
        """Undo `seal`, or return None if a credential has changed or is not set here."""
        if b"\0" + REDACTION_MARK.encode() not in data:
            return data
        for form, name in self.forms.items():
            data = data.replace(_reference(form, name), form.encode())
        return None if b"\0" + REDACTION_MARK.encode() in data else data


def without_credential(name: str, value: str) -> str:
    """Return what a variable says besides a credential, which may be nothing."""
    if name.upper().endswith(("API_KEY", "PASSWORD", "SECRET")) or _holds_credential(name, value):
        return ""
    return re.sub(_PASSWORD_IN_URL, "://", value)


@lru_cache(maxsize=1)
def _forms_in(environment: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {
        form: name
        for name, value in environment
        for secret in _secrets_in(name, value)
        for form in _forms_of(secret)
    }


def _holds_credential(name: str, value: str) -> bool:
    name, value = name.upper(), value.strip()
    if not re.search(_CREDENTIAL_NAME, name) or name.endswith(_ABOUT_A_CREDENTIAL):
        return False
    is_location = value.startswith(("http://", "https://")) or os.path.exists(value)
    return _is_distinctive(value) and not is_location


def _secrets_in(name: str, value: str) -> list[str]:
    """Return the value, and the pieces of one that is a header, a list or a key of many lines."""
    secrets = re.findall(_PASSWORD_IN_URL, value)
    if _holds_credential(name, value):
        pieces = re.split(r"""[\s,;:="'\\]+""", value)
        secrets += [value.strip(), *(each for each in pieces if re.search(r"\d", each))]
    return [each for each in secrets if _is_distinctive(each)]


def _is_distinctive(value: str) -> bool:
    """Say whether this could not be an ordinary word, as "postgres" or "not-needed" could."""
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return len(value) >= (8 if is_mixed else 16)


def _forms_of(secret: str) -> set[str]:
    """Spell a secret as it is, and as it appears in JSON, in a URL and in base64."""
    raw = secret.encode(errors="ignore")
    forms = {raw.decode(), msgspec.json.encode(raw.decode())[1:-1].decode(), quote(raw, safe="")}
    for start in range(3):  # Base64 depends on where the secret falls among groups of three bytes.
        groups = raw[start : start + (len(raw) - start) // 3 * 3]
        forms.add(b2a_base64(groups, newline=False).decode())
    return {form for form in forms if len(form) >= 8}


def _reference(form: str, name: str) -> bytes:
    # Sixteen bits tell a variable's forms apart, and are too few to give a password away.
    check = crc_hqx(form.encode(), 0)
    return f"\0{REDACTION_MARK}{name} {len(form)} {check}]".encode()
