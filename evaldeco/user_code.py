"""Tell the user's own files from those of Python, of libraries and of evaldeco."""

import os
from functools import lru_cache

_OWN_FOLDER = os.path.join(os.path.dirname(__file__), "")
_NOT_THE_USERS = (os.path.join(os.path.dirname(os.__file__), ""), _OWN_FOLDER, "<frozen ")


@lru_cache(maxsize=4096)
def is_users_file(file: str) -> bool:
    return not is_installed_file(file) and not file.startswith(_NOT_THE_USERS)


def is_installed_file(file: str) -> bool:
    """Say whether the file belongs to a library other than the standard one and evaldeco."""
    is_installed = "site-packages" in file or "dist-packages" in file
    return is_installed and not file.startswith(_OWN_FOLDER)
