import dataclasses
import datetime
import decimal
import enum

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaldeco.analysis.word_diff import answer_diff, word_diff
from evaldeco.records.rows import NULL, RowResult, Trial
from evaldeco.records.values import dump
from evaldeco.ui.cards import row_card
from evaldeco.ui.memo import Memo
from evaldeco.ui.values import TEXT_LIMIT, decoded, preview, text_of
from evaldeco.ui.views import view_of


@dataclasses.dataclass
class Order:
    item: str
    sizes: tuple


class Colour(enum.Enum):
    RED = "red"


def stored(value):
    return decoded(msgspec.Raw(dump(value)))


def marked(pieces):
    return [(piece.text, piece.mark) for piece in pieces if piece.mark]


@pytest.mark.parametrize(
    "value, text",
    [
        (Order("hat", (1, 2)), 'Order(item="hat", sizes=(1, 2))'),
        (Colour.RED, 'Colour("red")'),
        ({1: {"a"}}, '{1: {"a"}}'),
        ({"$type": "mine"}, '{"$type": "mine"}'),
        (float("nan"), "nan"),
        (decimal.Decimal("1.50"), "Decimal(1.50)"),
        (datetime.timedelta(minutes=1), "timedelta(days=0, seconds=60.0)"),
        (range(3), "range(0, 3)"),
        (["x" * 30, "y" * 30], f'[\n  "{"x" * 30}",\n  "{"y" * 30}"\n]'),
    ],
)
def test_tagged_values_read_as_they_were_written(value, text):
    assert text_of(stored(value)) == text


KEYS = st.sampled_from(["role", "content", "text", "$type", "$class", "$value", "value"])
VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text() | st.binary() | st.dates(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)


@given(VALUES)
def test_any_value_has_a_view_and_a_short_preview(value):
    assert view_of(stored(value)).kind in ("text", "data", "fields", "chat")
    assert len(preview(stored(value), 40)) <= 43


def test_long_text_keeps_its_end():
    text = "start " + "word " * 200_000 + "A: 42"
    assert preview(stored(text), 30) == "start word … word A: 42"
    shown = text_of(stored(text))
    assert shown.endswith("A: 42") and "left out" in shown and len(shown) < TEXT_LIMIT + 100


@given(st.text("ab 1.\n好"), st.text("ab 1.\n好"))
def test_a_diff_keeps_both_texts_and_marks_any_difference(one, other):
    sides = word_diff(one, other)
    assert ["".join(piece.text for piece in side) for side in sides] == [one, other]
    assert any(map(marked, sides)) == (one != other)


def test_a_short_answer_is_looked_for_as_a_whole_word():
    output = "She sells 118 eggs and 18.5 pears and so on, which at a dollar each makes "
    assert [marked(side) for side in answer_diff(output, "18")] == [[], [("18", "differs")]]
    assert marked(answer_diff(output + "18.", "18")[0]) == [("18", "found")]


def test_keys_in_another_order_are_no_difference():
    output, expected = {"a": [{"x": 1, "y": 2}], "b": 3}, {"b": 4, "a": [{"y": 2, "x": 1}]}
    trial = Trial(msgspec.Raw(dump(output)), 0, {})
    row = RowResult(0, "id", "", NULL, NULL, [trial], msgspec.Raw(dump(expected)))
    sides = row_card(row, []).beside_expected
    assert [marked(side.pieces) for side in sides] == [[("3", "differs")], [("4", "differs")]]


def test_the_memo_drops_old_revisions_and_the_least_recently_used():
    memo = Memo(capacity=10_000)
    memo.get("running", 1, 1000, lambda: "old")
    assert memo.get("running", 2, 1000, lambda: "new") == "new"
    for key in range(12):
        memo.get(key, 0, 1000, str)
        assert memo.get("running", 2, 1000, lambda: "again") == "new"
    assert [key for key in range(12) if not memo.has(key, 0)] == [0, 1, 2]
