import dataclasses
import enum
import json
import re

import numpy
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaldeco import EvaldecoError
from evaldeco.dsl.scorer import ScorerError
from evaldeco.scorers import contains, exact_match, levenshtein, numeric, one_of, regex, token_f1


class Mood(enum.Enum):
    GLAD = "glad"


class Reply(pydantic.BaseModel):
    mood: Mood


@dataclasses.dataclass
class Point:
    x: int


class Name(str):
    pass


@pytest.mark.parametrize(
    ("output", "expected", "matches"),
    [
        ("a", "a", True),
        ("a ", "a", False),
        ("A", "a", False),
        (7, "7", False),
        (None, None, True),
        (None, "", False),
        ((1, 2), [1, 2], True),
        (Mood.GLAD, "glad", True),
        (Name("a"), "a", True),
        (Reply(mood=Mood.GLAD), {"mood": "glad"}, True),
        (Point(1), {"x": 1}, True),
        (Point(1), Point(2), False),
        (numpy.array([1, 2]), [1, 2], True),
        (numpy.float64(0.5), 0.5, True),
        ({1, 2}, {2, 1}, True),
    ],
)
def test_exact_match_compares_data(output, expected, matches):
    assert exact_match(output, expected) is matches


def test_exact_match_heeds_a_class_s_own_equality():
    class Amount:
        def __init__(self, cents):
            self._cents = cents

        def __eq__(self, other):
            return self._cents == other._cents

    assert exact_match(Amount(1), Amount(1))
    assert not exact_match(Amount(1), Amount(2))


def test_levenshtein_is_one_minus_distance_over_the_longer_length():
    assert levenshtein("kitten", "sitting") == pytest.approx(1 - 3 / 7)
    assert levenshtein("", "") == 1
    assert levenshtein(None, "None") == 0


def test_contains_ignores_case_and_wants_all_of_a_list():
    assert contains("Die Straße", "STRASSE")
    assert contains("It is 42.", 42)
    assert contains("red and blue", ["Blue", "red"])
    assert not contains("red", ["blue", "red"])


@pytest.mark.parametrize("empty", ["", "  ", [], ["a", ""], None])
def test_an_empty_expectation_is_not_contained_in_everything(empty):
    with pytest.raises(ScorerError):
        contains("a b", empty)


def test_regex_searches_and_reports_the_match():
    assert regex(r"#\d+")("see #12 now").metadata == {"match": "#12"}
    assert regex(r"^\d+$")("see 12").score == 0
    assert regex(re.compile("abc", re.IGNORECASE))("ABC").score == 1
    with pytest.raises(EvaldecoError, match=r"test_text_and_numbers.py:\d+: '\(' is not a valid"):
        regex("(")


def test_one_of_takes_fixed_choices_or_the_row_s():
    assert one_of(["yes", "no"])(" Yes\n").score == 1
    assert one_of(["yes", "no"])("yes and no").score == 0
    assert one_of("NYC", ["New York", "nyc"]).score == 1
    assert one_of("NYC", '["New York", "nyc"]').score == 1
    assert one_of("N", "NYC").score == 0
    for mistake in ("yes", 5, []):
        with pytest.raises(EvaldecoError, match="list of choices"):
            one_of(mistake)


@pytest.mark.parametrize(
    ("output", "expected", "f1"),
    [
        ("The Eiffel Tower!", "eiffel tower", 1),
        ("tall iron tower", "tower", 0.5),
        ("go go go", "go", 0.5),
        ("paris", ["lyon", "Paris"], 1),
        ("", "A", 0),
        ("the", "A", 0),
        ("東京です", "東京", 2 / 3),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया", 1),
    ],
)
def test_token_f1(output, expected, f1):
    assert token_f1(output, expected).score == pytest.approx(f1)


@pytest.mark.parametrize(
    ("output", "number"),
    [
        ("The answer is 18.", "18"),
        ("8.0", "8"),
        ("3 boxes cost $1,000", "1000"),
        ("1,234,567.5 in all", "1234567.5"),
        ("₹1,00,000", "100000"),
        ("1,2,3", "3"),
        ("it fell to -5°C", "-5"),
        ("−5", "-5"),
        ("a loss of -$20", "-20"),
        ("pages 3-5", "5"),
        ("- 7", "7"),
        ("about .5", "0.5"),
        ("well...5", "5"),
        ("2.5e-3", "0.0025"),
        ("3/4 of them", "0.75"),
        ("on 3/4/2020", "2020"),
        ("12 tonnes of CO2", "12"),
        ("12 tonnes of PM2.5", "12"),
        ("9 m^2", "9"),
        ("5kg", "5"),
        ("答案是１８", "18"),
        ("**42%**", "42"),
        (0.1 + 0.2, "0.3"),
        (1e-7, "0.0000001"),
    ],
)
def test_numeric_reads_the_last_number(output, number):
    assert numeric(output, number).score == 1


@pytest.mark.parametrize(
    ("output", "expected"),
    [("18", 8), ("1/4", "3/4"), ("-5", 5), (10**20 + 1, 10**20), ("none", 0), (True, 1), (None, 0)],
)
def test_numeric_tells_numbers_apart(output, expected):
    assert numeric(output, expected).score == 0


def test_numeric_tolerances_are_inclusive():
    assert numeric(tolerance=0.1)("0.4", "0.3").score == 1
    assert numeric(tolerance=0.1)("0.41", "0.3").score == 0
    assert numeric(relative=0.01)("-101", -100).score == 1
    assert numeric(relative=0.01)("-102", -100).score == 0
    with pytest.raises(EvaldecoError, match="0 or more"):
        numeric(tolerance=-1)


@pytest.mark.parametrize("expected", ["many", "2,5", "2,5%", "2,50 €", "0,125", "1234,567"])
def test_numeric_refuses_an_expected_value_that_it_cannot_read(expected):
    with pytest.raises(ScorerError, match=expected):
        numeric("1,5", expected)


@pytest.mark.parametrize("expected", ["1,250", "$1,250.00", "Rs.1,250", "1,250 kg", "4,5, or 1250"])
def test_a_thousands_separator_is_no_decimal_comma(expected):
    assert numeric("1250", expected).score == 1


@given(st.integers(), st.floats(allow_nan=False, allow_infinity=False))
def test_numeric_reads_back_what_python_prints(whole, real):
    assert numeric(f"So 2 + 2 is {whole:,}.", whole).score == 1
    assert numeric(f"So it is {real}.", real).score == 1


def test_numeric_gives_gsm8k_s_published_labels(shared_data):
    lines = (shared_data / "gsm8k/example_model_solutions.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    models = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
    right = [
        sum(numeric(row[model]["solution"], row["ground_truth"]).score for row in rows)
        for model in models
    ]
    assert right == [286, 515, 458, 742]
