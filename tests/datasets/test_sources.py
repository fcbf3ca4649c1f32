import asyncio
import itertools
import math
import sqlite3
from collections import namedtuple
from contextlib import closing
from dataclasses import make_dataclass
from types import MappingProxyType

import pandas
import polars
import pytest
from hypothesis import strategies as st

from evaldeco import EvaldecoError, dataset
from evaldeco.datasets import file_of
from evaldeco.dsl.dataset import as_datasets
from evaldeco.dsl.row import MISSING, Row

PAIRS = [(n, -n) for n in range(2000)]


def inputs(rows):
    return [row.input for row in rows]


def generator():
    yield from PAIRS


async def coroutine():
    return PAIRS


async def async_generator():
    row = {}
    for row["input"], row["expected"] in PAIRS:
        yield row


async def coroutine_of_async_generator():
    return async_generator()


FUNCTIONS = [generator, coroutine, async_generator, coroutine_of_async_generator]


@pytest.mark.parametrize("function", [*FUNCTIONS, lambda: dataset(PAIRS)])
def test_any_kind_of_function(function, read):
    assert [row[:2] for row in read(function)] == PAIRS


def test_any_kind_of_row(read):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        records = database.execute("select 1 as input, 2 as expected").fetchall()
    names = ["expected", "input"]
    records += [(1, 2), [1, 2], MappingProxyType({"input": 1, "expected": 2})]
    records += [namedtuple("Case", names)(2, 1), make_dataclass("Case", names)(2, 1)]
    assert read(records) == [Row(1, 2, None, {})] * 6


@pytest.mark.parametrize("function", [*FUNCTIONS, lambda: iter(PAIRS)])
def test_a_one_shot_source_gives_every_reader_every_row(function, read, stream):
    source = function()
    first = stream(source)
    assert inputs(itertools.islice(first, 3)) == [0, 1, 2]
    first.close()
    assert inputs(read(source)) == inputs(read(source)) == list(range(2000))


def test_a_one_shot_source_that_failed_fails_for_every_reader(read):
    source = ((1 / n, n) for n in (1, 0, 2))
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            read(source)


def test_a_function_may_not_return_a_used_iterator(read, refusal):
    shared = generator()
    assert len(read(lambda: shared)) == 2000
    assert "was read before" in refusal(lambda: shared)


def test_generators_are_closed_when_reading_stops(stream):
    closed = []

    def plain():
        try:
            yield from PAIRS
        finally:
            closed.append("plain")

    async def grouped():
        try:
            async with asyncio.timeout(60), asyncio.TaskGroup() as group:
                group.create_task(asyncio.sleep(60))
                for n in itertools.count():
                    yield n, n
        finally:
            await asyncio.sleep(0)
            closed.append(n < 20)

    for function in (plain, grouped):
        rows = stream(dataset(function).filter(bool))
        assert inputs(itertools.islice(rows, 3)) == [0, 1, 2]
        rows.close()
    assert closed == ["plain", True]


def test_an_async_generator_sees_its_own_timeout_and_task_failures(read):
    async def timed():
        async with asyncio.timeout(0.01):
            while True:
                yield 1, 1

    async def fail():
        raise KeyError

    async def grouped():
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())
            while True:
                yield 1, 1

    with pytest.raises(TimeoutError):
        read(timed)
    with pytest.raises(ExceptionGroup):
        read(grouped)


def test_frames(read):
    columns = {"id": [1, None], "Input": ["a", "b"], "expected": [1.5, None], "n": [3, 4]}
    rows = [Row("a", 1.5, 1, {"n": 3}), Row("b", MISSING, None, {"n": 4})]
    frames = [pandas.DataFrame(columns), pandas.DataFrame(columns).set_index("id")]
    for frame in [*frames, polars.DataFrame(columns), polars.LazyFrame(columns)]:
        [part] = as_datasets(frame)
        found = read(part)
        assert found == rows and type(found[0].id) is type(found[0].metadata["n"]) is int


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: None, "the dataset gave None, not rows"),
        ({"train": [], "test": []}, "a mapping, with the keys 'train', 'test'"),
        ([(1, 2), "ab"], "row 2: a row must be a mapping or an (input, expected) pair"),
        ([(1, 2, 3)], "row 1: a row must be"),
        ("What is 2+2?", "is taken as a dataset's path"),
        ("absent.csv", "there is no file"),
        (st.nothing(), "the strategy gave no value"),
    ],
)
def test_what_is_not_rows(source, message, refusal):
    assert message in refusal(source)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: dataset(None), "the dataset is None"),
        (lambda: dataset([], inputs="q"), "Did you mean 'input'"),
        (lambda: dataset([], input=[]), "input must be a column name"),
        (lambda: dataset([]).sample(0), "n must be a whole number above 0"),
        (lambda: dataset([]).filter("x"), "filter takes a function"),
        (lambda: dataset([], n=3)(), r"\.sample\("),
    ],
)
def test_mistakes_name_the_line_that_made_them(mistake, message):
    with pytest.raises(EvaldecoError, match=rf"test_sources.py:\d+: .*{message}"):
        mistake()


def test_a_relative_path_starts_at_the_file_that_wrote_it(request):
    assert file_of(dataset("rows.csv").sample(3)) == request.path.parent / "rows.csv"
    assert file_of(dataset(generator)) is None


def test_a_dataset_can_be_called_in_a_unit_test(save):
    async def inside_a_loop():
        return dataset(async_generator).filter(lambda row: row["input"] == 1)()

    assert list(dataset(generator)()) == dataset(PAIRS)() == PAIRS
    assert dataset(save("a.csv", "Q,A\n1,2\n"))() == [{"Q": "1", "A": "2"}]
    assert asyncio.run(inside_a_loop()) == [{"input": 1, "expected": -1}]


def test_filter_and_map_are_lazy_and_leave_the_source_alone(stream, read):
    endless = dataset(lambda: ({"N": n} for n in itertools.count()))
    odd = endless.filter(lambda row: row.get("n") % 2).map(lambda row: {"input": row})
    found = inputs(itertools.islice(stream(odd), 2))
    assert found == [{"N": 1}, {"N": 3}] and type(found[0]) is dict

    source = [{"Q": 1}]
    assert inputs(read(dataset(source).map(lambda row: (row.pop("q"), 0)))) == [1]
    assert source == [{"Q": 1}]


def test_a_failing_step_names_the_row(read, refusal, save):
    rows = dataset(save("a.csv", "input\na\n"))
    with pytest.raises(KeyError, match=r"(?s)Columns found: 'input'.*a\.csv:2"):
        read(rows.filter(lambda row: row["topic"]))
    assert "not an async one" in refusal(rows.filter(lambda row: coroutine()))


def test_a_sample_is_seeded_ordered_and_survives_edits(read):
    def sample(rows, n=50, seed=0):
        return inputs(read(dataset(rows).sample(n, seed=seed)))

    chosen = sample(PAIRS)
    assert len(chosen) == 50 and chosen == sorted(chosen) == sample(PAIRS) != sample(PAIRS, seed=1)
    assert len(set(chosen) & set(sample([(-1, 1), *PAIRS]))) >= 49
    assert sample(PAIRS[:3]) == [0, 1, 2]
    assert 25 < sum(sample([(0, 0), (1, 1)] * 500, n=100)) < 75


def test_a_sample_does_not_depend_on_the_format(read, save):
    file = save("a.csv", "Expected;Input\r\n" + "".join(f"{b};{a}\r\n" for a, b in PAIRS[:99]))
    records = [{"input": str(a), "expected": str(b)} for a, b in PAIRS[:99]]
    assert read(dataset(file).sample(9)) == read(dataset(records).sample(9))


def test_a_strategy_gives_distinct_seeded_rows(read):
    def draw(n, seed=1):
        return inputs(read(st.floats(allow_nan=False).filter(math.isfinite), n=n, seed=seed))

    assert len(set(map(repr, draw(50)))) == 50
    assert draw(50)[:20] == draw(20) != draw(20, seed=2)
    assert sorted(inputs(read(st.booleans(), n=10))) == [False, True]
    assert all(row.expected == -row.input for row in read(st.integers().map(lambda n: (n, -n))))
