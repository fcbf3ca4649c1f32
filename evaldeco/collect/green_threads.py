"""Refuse gevent's and eventlet's monkey-patching, under which a run hangs and cannot time out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evaldeco.errors import EvaldecoError
from evaldeco.tracing.patching import Hook, Patches

_PATCH_TESTS = {"gevent.monkey": "is_module_patched", "eventlet.patcher": "is_monkey_patched"}
_ADVICE = (
    "evaldeco needs Python's own threads and queues. "
    "Patch in your server's entry point, and not in code that evals import."
)


def refuse_green_threads() -> None:
    """Raise if Python's threads or queues have been replaced."""
    for name, test in _PATCH_TESTS.items():
        is_patched = getattr(sys.modules.get(name), test, None)
        if is_patched and any(map(is_patched, ("thread", "threading", "queue"))):
            library = name.partition(".")[0]
            raise EvaldecoError(f"{library} has monkey-patched this process, but {_ADVICE}")


@contextmanager
def keeping_real_threads() -> Iterator[None]:
    """Make any attempt to replace Python's threads raise within the block, as a late import may."""
    is_open = True

    def refusing(patch: Any) -> Any:
        def refuse(*args: Any, **keywords: Any) -> Any:
            if is_open:
                raise EvaldecoError(f"The process cannot be monkey-patched in a run: {_ADVICE}")
            return patch(*args, **keywords)  # Someone kept this wrapper after the block.

        return refuse

    def forbid(function: str) -> Hook:
        return lambda module, patches: patches.wrap(module, function, refusing)

    patches = Patches({"gevent.monkey": forbid("patch_thread"), "eventlet": forbid("monkey_patch")})
    try:
        yield
    finally:
        is_open = False
        patches.undo()
