"""Find the folders that ship beside the code, `web` and `skills`."""

from pathlib import Path


def shipped_folder(name: str) -> Path:
    """Return the folder, which is inside the package once installed and beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
