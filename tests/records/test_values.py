import collections
import dataclasses
import datetime
import enum
import json
import pathlib
import subprocess
import sys
import typing
import zoneinfo

import msgspec
import numpy
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaldeco.records.identity import canonical, canonical_from
from evaldeco.records.restoring import Unrestorable, classes_in, restore
from evaldeco.records.values import MAX_BYTES, dump
from tests.evals import write_eval


class Color(enum.StrEnum):
    RED = "red"


class Pair(typing.NamedTuple):
    left: int
    right: Color


class Model(pydantic.BaseModel):
    pair: Pair
    _note: str = pydantic.PrivateAttr("")


@dataclasses.dataclass(frozen=True, slots=True)
class Outer:
    models: dict[str, Model]


def round_trip(value):
    stored = dump(value)
    json.loads(stored, parse_constant=pytest.fail)
    return restore(msgspec.Raw(stored), classes_in([Outer]))


texts = st.text(st.characters(exclude_categories=[])) | st.sampled_from(
    ["$type", "$class", "\ud800"]
)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    texts,
    st.binary(),
    st.dates(),
    st.times(),
    st.datetimes(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.fractions(),
    st.uuids(),
)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(texts | st.tuples(scalars), inner)
    ),
    max_leaves=12,
)


@given(values)
def test_standard_values_come_back_exactly(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        2**70 + 1,
        -(10**400),
        1.7e308,
        {1, "a", (2, 3)},
        frozenset([1]),
        {"$type": "set", "value": [1]},
        {1: "a", "1": "b"},
        1 + 2j,
        pathlib.Path("a/b"),
        datetime.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")),
        collections.Counter("aab"),
        collections.OrderedDict(b=1, a=2),
        numpy.float32(0.1),
        numpy.True_,
        Outer({"m": Model(pair=Pair(1, Color.RED))}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_awkward_values_come_back_equal_and_of_their_type(value):
    restored = round_trip(value)
    assert restored == value and type(restored) is type(value)


@given(values)
def test_identity_is_the_same_from_a_value_or_its_json(value):
    assert canonical_from(dump(value), value) == canonical(value)


def test_arrays_keep_their_shape_and_type():
    array = numpy.array([[1, numpy.nan]], dtype="float16")
    numpy.testing.assert_array_equal(round_trip(array), array, strict=True)


class Hostile:
    def __repr__(self):
        raise RuntimeError


def cycle():
    value = []
    value.append(value)
    return value


def nested(depth, width=1):
    value = "leaf"
    for _ in range(depth):
        value = [value] * width
    return value


@pytest.mark.parametrize(
    ("make", "mark"),
    [
        (cycle, "cycle"),
        (object, "object"),
        (Hostile, "object"),
        (lambda: nested(5000), "excerpt"),
        (lambda: nested(60, width=2), "excerpt"),
        (lambda: "x" * (MAX_BYTES + 1), "excerpt"),
    ],
)
def test_what_cannot_be_kept_is_marked_and_never_restored(make, mark):
    stored = dump(make())
    assert f'"$type":"{mark}"'.encode() in stored and len(stored) <= MAX_BYTES
    with pytest.raises(Unrestorable):
        restore(msgspec.Raw(stored), {})


def test_a_class_that_gained_a_field_is_not_restored():
    then = dataclasses.make_dataclass("Answer", ["text"])
    today = dataclasses.make_dataclass("Answer", ["text", "sources"])
    with pytest.raises(Unrestorable, match="has changed"):
        restore(msgspec.Raw(dump(then("x"))), classes_in([today]))


def test_identity_tells_unequal_values_apart():
    distinct = [1, "1", True, [1], (1,), {1}, None, "x" * MAX_BYTES + "a", "x" * MAX_BYTES + "b"]
    assert len(set(map(canonical, distinct))) == len(distinct)


def test_identity_is_the_same_in_every_process():
    script = """
from evaldeco.records.identity import canonical
class Plain:
    def __init__(self, tags): self.tags = tags
words = set("the quick brown fox".split())
print(canonical([words, dict.fromkeys(words), {(w,): 1 for w in words}, Plain(words), print]))
"""
    printed = {
        subprocess.check_output([sys.executable, "-c", script], env={"PYTHONHASHSEED": seed})
        for seed in "123"
    }
    assert len(printed) == 1 and b"quick" in printed.pop()


def test_any_value_in_any_place_is_stored_and_the_whole_is_scored(project):
    write_eval(
        project,
        """
        import decimal
        loop = []; loop.append(loop)
        VALUES = [{1}, b"\\xff", decimal.Decimal("1.10"), float("nan"), 2**70 + 1, {(1, 2): 3},
                  "\\ud800", loop, threading.Lock(), "x" * 17_000_000]
        ROWS = [{"id": n, "input": [n, v], "expected": v, "extra": v} for n, v in enumerate(VALUES)]

        def whole(input, output):
            return Score(input[0] != 9 or len(output) == 17_000_000, {"seen": output})

        eval_case(lambda pair: pair[1], name="t\\ud800", data=ROWS, scorers=whole)
        """,
    )
    assert project.json("run", "--json")["score"] == 1
    outputs = [row["output"] for row in project.results()]
    assert outputs[2:5] == [
        {"$type": "decimal.Decimal", "value": "1.10"},
        {"$type": "float", "value": "nan"},
        2**70 + 1,
    ]
    assert (outputs[9]["$type"], outputs[9]["bytes"]) == ("excerpt", 17_000_002)
