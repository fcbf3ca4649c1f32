import dataclasses
import enum
import json
import re
import string
from collections import Counter

import numpy
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaldeco import EvaldecoError
from evaldeco.dsl.scorer import ScorerError
from evaldeco.scorers import (
    contains,
    exact_match,
    json_match,
    levenshtein,
    mrr,
    numeric,
    one_of,
    recall_at_k,
    regex,
    similarity,
    token_f1,
)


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
        ("2.5 mg", "25 mg", 0.5),
        ("2,5 mg", "25 mg", 0.5),
        (".5 mg", "5 mg", 0.5),
        ("-4 degrees", "4 degrees", 0.5),
        ("−4 degrees", "-4 degrees.", 1),
        ("3/4", "34", 0),
        ("1914–18", "1914-18", 1),
        ("$1,000.", "1000", 1),
        ("GPT-4", "gpt4", 1),
        ("NYC", '["New York", "NYC"]', 1),
        ("NYC", "['New York' 'NYC']", 1),
        ("1", "[1, 2, 3]", 0.5),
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
        (r"\boxed{\frac{3}{4}}", "0.75"),
        (r"\boxed{12{,}400}", "12400"),
        (r"\boxed{\$12,\!400}", "12400"),
        (r"\boxed{12\,400}", "12400"),
        (r"\boxed{25 \text{ cm}^{2}}", "25"),
        (r"\boxed{9.8\ \mathrm{m\,s^{-2}}}", "9.8"),
        (r"\boxed{x = - \dfrac12}", "-0.5"),
        (r"\boxed{2\frac{1}{2}}", "2.5"),
        (r"\boxed{45^\circ}", "45"),
        (r"\boxed{\textbf{5-year-olds}}", "5"),
        (r"So $\boxed{7}$, as step 3 shows.", "7"),
        (r"\(\frac{-3}{4}\)", "-0.75"),
        (r"5 \frac{m}{s}", "5"),
        (r"3 \times 10^{-2}", "0.03"),
        (r"4 for $x_{1}$", "4"),
        ("3×10⁵", "300000"),
        ("2^10", "1024"),
        ("25 cm²", "25"),
        ("1½ cups", "1.5"),
        ("-1 1/2", "-1.5"),
        ("rated 4.5/5", "0.9"),
        ("It is –5", "-5"),
        ("pages 3–5", "5"),
        ("the answer—5", "5"),
        ("12\u202f400", "12400"),
        ("CHF 12'400.50", "12400.5"),
        ("in all (1,500)", "1500"),
        ("[1,500]", "1500"),
        ('{"work": "2 + 3 = 5", "answer": 5}', "5"),
    ],
)
def test_numeric_reads_the_last_number(output, number):
    result = numeric(output, number)
    assert (result.score, float(result.metadata["found"])) == (1, float(number))


@pytest.mark.parametrize(
    "text",
    [
        *(
            r"\boxed{\sqrt{4}}",
            r"\boxed{x + 4}",
            r"\boxed{x - 4}",
            r"\boxed{3, 4}",
            r"\boxed{4\pi}",
        ),
        *(r"\frac{\pi}{4}", r"\frac{x + 1}{4}", r"2\sqrt{4}", "√4", "π/4", r"\log 4", "4^{n+4}"),
        *("(9, 4)", "3:4", "2,4", "1.234,4", "4.4.4", "4/0"),
    ],
)
def test_numeric_names_an_answer_that_is_not_one_number(text):
    result = numeric(text, 4)
    assert result.score == 0
    assert re.match("the output's '.*4.*' (is|has) ", result.metadata["reason"])
    with pytest.raises(ScorerError, match="cannot be used"):
        numeric("4", text)


def test_numeric_takes_any_of_a_list_of_answers_but_no_list_as_an_answer():
    for answers in (["0.6", "60"], "['0.6', '60']", "[0.6,60]"):
        assert [numeric(text, answers).score for text in ("0.6", "60", "6")] == [1, 1, 0]
    for output in ([9, 4], "[9, 4]", {"answer": 3, "confidence": 4}):
        with pytest.raises(ScorerError, match="several numbers"):
            numeric(output, [3, 4])


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("18", 8),
        ("1/4", "3/4"),
        ("-5", 5),
        (10**20 + 1, 10**20),
        ("none", 0),
        (True, 1),
        (None, 0),
        (r"\boxed{\frac{1}{4}}", r"\frac{3}{4}"),
        ("It is –5", 5),
        ("2^64", 2**64 + 1),
    ],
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
        [numeric(row[model]["solution"], row["ground_truth"]).score for row in rows]
        for model in models
    ]
    assert right == [[row[model]["is_correct"] for row in rows] for model in models]
    assert list(map(sum, right)) == [286, 515, 458, 742]


def squad_f1(output, expected):
    def words(text):
        bare = "".join(sign for sign in text.lower() if sign not in string.punctuation)
        return Counter(re.sub(r"\b(a|an|the)\b", " ", bare).split())

    given, wanted = words(output), words(expected)
    return 2 * (given & wanted).total() / (given.total() + wanted.total())


phrases = st.lists(
    st.sampled_from(["The", "a", "U.S.", "us", "it's", "(1066)", "1066,", "$1,000", "B-52", "-"])
).map(lambda words: " ".join([*words, "End."]))


@given(phrases, phrases)
def test_token_f1_is_squad_s_where_no_sign_is_part_of_a_number(output, expected):
    assert token_f1(output, expected).score == pytest.approx(squad_f1(output, expected))


@pytest.mark.parametrize("pair", [("Zu\u0308rich", "Zürich"), ("Zürich", "Zu\u0308rich")])
def test_an_accent_counts_the_same_however_it_is_encoded(pair):
    letters = similarity(lambda text: [text.count("u"), text.count("ü")])
    assert contains(*pair) == levenshtein(*pair) == regex(pair[1])(pair[0]).score == 1
    assert [each(*pair).score for each in (token_f1, one_of, mrr, letters)] == [1] * 4
    assert not exact_match(*pair)


@pytest.mark.parametrize(
    "cell",
    ['["d1", "d2"]', "['d1', 'd2']", "['d1'\n 'd2']", "('d1', 'd2')", "[np.str_('d1'), 'd2']"],
)
def test_a_list_in_a_cell_is_read_as_pandas_wrote_it(cell):
    assert recall_at_k(["d2", "x"], cell).metadata == {"ranks": {"d2": 1}, "missed": ["d1"]}
    assert one_of("d2", cell).score == 1
    assert json_match(["d1", "d2"], cell).score == 1


@pytest.mark.parametrize("cell", ["[d1, d2]", "['d1', 'd2'", "['d1' ... 'd9']", "d1, d2", "d1|d2"])
def test_a_cell_that_is_nearly_a_list_is_an_error(cell):
    with pytest.raises(ScorerError, match=r'like \["a", "b"\]'):
        mrr(["d1"], cell)


def test_a_cell_s_spelling_does_not_change_an_id_or_a_label():
    assert mrr([7], "7.0").score == mrr([7], "[7 8]").score == mrr(["a, b"], "a, b").score == 1
    assert one_of(1, "1.0").score == one_of("[REFUSED]", "[REFUSED]").score == 1
    assert contains("red and blue", "['blue', 'red']")
    with pytest.raises(ScorerError, match="no expected"):
        contains("banana", numpy.nan)


def test_a_no_break_space_is_a_space_where_case_does_not_count():
    assert contains("It is 5\u202fkm.", "5 km")
    assert one_of("New York", ["New\xa0York"]).score == 1
