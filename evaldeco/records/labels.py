"""Define a reviewer's label for one output, and the hash that finds that output in any run."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from xxhash import xxh3_64_hexdigest

from evaldeco.records.rows import EXPECTED_DIGEST_LENGTH, RowResult, Trial

LABELS_FILE = "evaldeco.labels.jsonl"

PassOrFail = Literal["pass", "fail"]


class Label(Struct, frozen=True, kw_only=True):
    """A label is one line of the project's labels file."""

    eval: str
    row: str
    output: str
    """The output is named by its `output_hash`."""
    verdict: PassOrFail
    comment: str = ""
    by: str = ""
    random: bool = False
    """The output was drawn at random, and not picked by the reviewer."""
    at: Annotated[datetime, Meta(tz=True)]


EvalLabels = Mapping[str, Mapping[str, Label]]
"""An eval's labels are kept by row id, and then by output hash."""


def output_hash(row: RowResult, trial: Trial) -> str:
    """Hash an output with the input that it answers, since a row may keep its id through an edit.

    Labels files hold these hashes, so a change here detaches every label from its output.
    """
    input_hash = row.digest[:-EXPECTED_DIGEST_LENGTH].encode()
    output = msgspec.json.encode(msgspec.json.decode(trial.output), order="sorted")
    return xxh3_64_hexdigest(input_hash + output)


def label_of(labels: EvalLabels, row: RowResult, trial: Trial) -> Label | None:
    """Return the label of this trial's output. A task that crashed has no output to label."""
    if trial.error or row.id not in labels:
        return None
    return labels[row.id].get(output_hash(row, trial))
