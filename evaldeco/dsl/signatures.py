"""Read the signature of a user's function in the same way on every supported Python."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def declared_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the function's signature, even if its annotations name things that do not exist."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        # The default format raises NameError for a name imported only under TYPE_CHECKING.
        return inspect.signature(function, annotation_format=Format.FORWARDREF)  # noqa: TID251
    return inspect.signature(function)  # noqa: TID251
