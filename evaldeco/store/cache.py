"""The results of `@cached` calls, a file each, so that any thread or process can use them."""

import os
import sys
from pathlib import Path
from typing import Any

from evaldeco.store.database import make_ignored_folder


class ResultFiles:
    def __init__(self, database: Path) -> None:
        self.folder = Path(f"{database}-cache")
        self._warned = False

    def load(self, key: str) -> Any:
        import pickle

        try:
            return pickle.loads((self.folder / key).read_bytes())
        except Exception as error:  # Absent, or of a class that has since been renamed.
            raise KeyError(key) from error

    def save(self, key: str, value: Any) -> None:
        """A result that cannot be kept is still a result, so this never fails the call."""
        import pickle

        try:
            data = pickle.dumps(value)
            make_ignored_folder(self.folder)
            draft = self.folder / f"{key}.{os.urandom(4).hex()}"
            draft.write_bytes(data)
            draft.replace(self.folder / key)
        except Exception as error:
            if not self._warned:
                self._warned = True
                print(f"evaldeco: a @cached result was not kept: {error!r}", file=sys.stderr)
