"""Load the project's `.env` before its code runs."""

from pathlib import Path

from evaldeco.errors import EvaldecoError, short_path


def load_env_file(root: Path) -> None:
    """Set the variables that the project's `.env` gives and the environment does not."""
    file = root / ".env"
    if not file.exists() or file.is_dir():  # Some people call their virtual environment `.env`.
        return
    from dotenv import load_dotenv

    try:
        load_dotenv(file, override=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        # The error's own text could quote a secret.
        problem = error.strerror if isinstance(error, OSError) else "save it as UTF-8 text"
        raise EvaldecoError(f"Cannot load {short_path(file)}: {problem}.") from None
