"""Read images and sounds that are spelled out as text.

A type always comes from the bytes, and never from what a value claims. Only raster images and
audio are recognized, so nothing that is shown can run a script.
"""

import binascii
import re
from base64 import b64decode

from evaldeco.records.media import Content, content_of

_BASE64 = re.compile(r"(?:data:[\w/+.;=-]*;base64,)?([A-Za-z0-9+/]{32,}={0,2})")


def content_in(text: str) -> Content | None:
    """Return the image or sound that a text spells out, as base64 or as a data: URL."""
    found = _BASE64.fullmatch(text)
    try:
        return content_of(b64decode(found[1])) if found else None
    except binascii.Error:
        return None
