import datetime
import os
import sys

import pyarrow
import pytest
from pyarrow import parquet

from evaldeco.dsl.row import MISSING, Row


@pytest.fixture
def table(tmp_path):
    def table(**columns):
        parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet", use_dictionary=False)
        return tmp_path / "a.parquet"

    return table


def test_values_keep_their_types_and_a_null_is_no_answer(read, table):
    def task(chat, day: datetime.date): ...

    chat, day = [{"role": "user"}], datetime.date(2026, 3, 4)
    tags = pyarrow.array([[("a", 1)], []], pyarrow.map_(pyarrow.string(), pyarrow.int8()))
    file = table(
        id=[1.0, None], chat=[chat] * 2, day=[str(day)] * 2, expected=["", None], tags=tags
    )
    assert read(file, task) == [
        Row({"chat": chat, "day": day}, "", 1, {"tags": {"a": 1}}),
        Row({"chat": chat, "day": day}, MISSING, None, {"tags": {}}),
    ]


def test_a_problem_names_its_place(monkeypatch, refusal, save, table):
    assert "a.parquet: row 1: no column" in refusal(table(q=[1]))
    assert "b.parquet: this is not a Parquet file" in refusal(save("b.parquet", "version 1"))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "evaldeco[parquet]" in refusal(table(input=[1]))


def test_one_large_row_group_streams(stream, table):
    file = table(input=[os.urandom(1000) for _ in range(30_000)])
    before = pyarrow.total_allocated_bytes()
    peak = max(pyarrow.total_allocated_bytes() for _ in stream(file))
    assert peak - before < file.stat().st_size / 4
