"""Keep the cache's entries in a file each, so that any thread or process can use them."""

import os
from pathlib import Path

from evaldeco.records.credentials import Credentials
from evaldeco.store.database import make_ignored_folder


class ResultFiles:
    def __init__(self, database: Path) -> None:
        self.folder = Path(f"{database}-cache")

    def load(self, key: str) -> bytes | None:
        try:
            return Credentials().unseal((self.folder / key).read_bytes())
        except OSError:
            return None

    def save(self, key: str, data: bytes) -> None:
        make_ignored_folder(self.folder)
        draft = self.folder / f"{key}.{os.urandom(4).hex()}"
        draft.write_bytes(Credentials().seal(data))
        draft.replace(self.folder / key)
