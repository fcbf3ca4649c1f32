"""The results of `@cached` calls, a file each, so that any thread or process can use them."""

import os
from pathlib import Path
from typing import Any

from evaldeco.store.database import make_ignored_folder


class ResultFiles:
    def __init__(self, database: Path) -> None:
        self.folder = Path(f"{database}-cache")

    def load(self, key: str) -> Any:
        import pickle

        try:
            return pickle.loads((self.folder / key).read_bytes())
        except Exception as error:  # Absent, or of a class that has since been renamed.
            raise KeyError(key) from error

    def save(self, key: str, value: Any) -> None:
        import pickle

        data = pickle.dumps(value)
        make_ignored_folder(self.folder)
        draft = self.folder / f"{key}.{os.urandom(4).hex()}"
        draft.write_bytes(data)
        draft.replace(self.folder / key)
