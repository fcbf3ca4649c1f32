"""Read and append to the project's labels file, which has a line a label and is kept in git."""

import os
import threading
from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec.structs import astuple, replace

from evaldeco.errors import EvaldecoError, short_path
from evaldeco.provenance.git import user_name
from evaldeco.records.labels import (
    LABELS_FILE,
    EvalLabels,
    Label,
    PassOrFail,
    label_of,
    output_hash,
)
from evaldeco.records.rows import RowResult, Trial
from evaldeco.records.source import RunData
from evaldeco.store.history import History
from evaldeco.store.refs import resolve

MAX_COMMENT_LENGTH = 5_000

_CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
_decode = msgspec.json.Decoder(Label).decode
_lock = threading.RLock()


class LabelFile:
    def __init__(self, project_root: Path) -> None:
        self.path = project_root / LABELS_FILE

    def change_token(self) -> tuple[int, int] | None:
        """Return a value that changes whenever the file does, or None if there is no file."""
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_mtime_ns, found.st_size

    def of_eval(self, eval_name: str) -> EvalLabels:
        """Return each output's newest label. An output that was once drawn stays drawn."""
        labels: dict[str, dict[str, Label]] = {}
        found = (label for label in self._read() if label.eval == eval_name)
        # A merge leaves the lines in either order, and both orders must give the same labels.
        for label in sorted(found, key=lambda label: (label.at, astuple(label))):
            of_row = labels.setdefault(label.row, {})
            was_drawn = label.output in of_row and of_row[label.output].random
            of_row[label.output] = replace(label, random=True) if was_drawn else label
        return labels

    def add(
        self,
        eval_name: str,
        row: RowResult,
        trial: Trial,
        verdict: PassOrFail,
        *,
        comment: str | None = None,
        by: str | None = None,
        random: bool = False,
    ) -> Label:
        """Label a trial's output. Without a comment, the output keeps the one that it had."""
        if trial.error:
            raise EvaldecoError(f"The task crashed on row {row.id}, so it has no output to label.")
        if comment and len(comment) > MAX_COMMENT_LENGTH:
            raise EvaldecoError(f"A comment can have up to {MAX_COMMENT_LENGTH:,} characters.")
        by = by or user_name(self.path.parent)
        with _lock:
            at = datetime.now(UTC)
            if earlier := label_of(self.of_eval(eval_name), row, trial):
                at = max(at, earlier.at + timedelta(microseconds=1))  # Its clock may be ahead.
                comment = earlier.comment if comment is None else comment
            label = Label(
                eval=eval_name,
                row=row.id,
                output=output_hash(row, trial),
                verdict=verdict,
                comment=(comment or "").strip(),
                by=by,
                random=random,
                at=at,
            )
            if not self.path.exists():
                self._have_git_keep_both_sides()
            _append_line(self.path, msgspec.json.encode(label))
        return label

    def _read(self) -> Iterator[Label]:
        with _lock:
            lines = _contents(self.path).removeprefix(BOM_UTF8).splitlines()
        for number, line in enumerate(lines, 1):
            # The labels on both sides of a merge conflict are wanted.
            if line.strip() and not line.startswith(_CONFLICT_MARKS):
                try:
                    yield _decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise EvaldecoError(
                        f"{short_path(self.path)}:{number}: this is not a label ({error}). "
                        "Mend or delete the line."
                    ) from error

    def _have_git_keep_both_sides(self) -> None:
        """Have git merge two reviewers' lines, which it would otherwise call a conflict."""
        attributes = self.path.with_name(".gitattributes")
        if LABELS_FILE.encode() not in _contents(attributes):
            _append_line(attributes, f"{LABELS_FILE} merge=union".encode())


def run_to_label(history: History, ref: str) -> RunData:
    """Find a run that has outputs, which is what labels belong to."""
    data = resolve(history, ref)
    if not data.has_outputs:
        raise EvaldecoError(f"{ref} is a baseline file, which has no outputs to label.")
    return data


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise EvaldecoError(f"Cannot read {short_path(path)}: {error.strerror}.") from error


def _append_line(path: Path, line: bytes) -> None:
    """Append in one write, so that the lines of two processes do not mix, and wait for the disk."""
    is_mid_line = _contents(path)[-1:] not in (b"", b"\n")
    try:
        with path.open("ab") as file:
            file.write((b"\n" if is_mid_line else b"") + line + b"\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise EvaldecoError(f"Cannot write {short_path(path)}: {error.strerror}.") from error
