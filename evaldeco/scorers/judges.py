"""`judge` has a model score the output by a rubric, and say why."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from evaldeco.dsl.row import MISSING
from evaldeco.dsl.scorer import Score, Scorer, ScorerError, ScorerOptions, scorer
from evaldeco.scorers.building import async_like, check_option, converse
from evaldeco.scorers.chat import Messages, chat_model
from evaldeco.scorers.questioning import Choices, question_judge, rubric_of
from evaldeco.scorers.revisions import built_in
from evaldeco.scorers.rubrics import Rubric
from evaldeco.scorers.values import as_label, as_text, required

if TYPE_CHECKING:
    from evaldeco.dsl.trace import Trace


class JudgeOptions(ScorerOptions, total=False):
    choices: Mapping[Any, float]
    include: Sequence[str]
    retries: int


class ServerOptions(TypedDict, total=False):
    base_url: str
    api_key: str
    request: Mapping[str, Any]


class NamedModelOptions(JudgeOptions, ServerOptions, total=False):
    pass


@overload
def judge(
    rubric: str | Rubric, *, model: str, **options: Unpack[NamedModelOptions]
) -> Scorer[..., Score]: ...
@overload
def judge(
    rubric: str | Rubric,
    *,
    model: Callable[[Messages], str | None],
    **options: Unpack[JudgeOptions],
) -> Scorer[..., Score]: ...
@overload
def judge(
    rubric: str | Rubric,
    *,
    model: Callable[[Messages], Awaitable[str | None]],
    **options: Unpack[JudgeOptions],
) -> Scorer[..., Awaitable[Score]]: ...
@overload
def judge(
    rubric: str = "",
    *,
    criteria: Mapping[str, str],
    model: str | Callable[[Messages], str | None],
    **options: Unpack[NamedModelOptions],
) -> Scorer[..., dict[str, Score]]: ...
@overload
def judge(
    rubric: str = "",
    *,
    criteria: Mapping[str, str],
    model: Callable[[Messages], Awaitable[str | None]],
    **options: Unpack[JudgeOptions],
) -> Scorer[..., Awaitable[dict[str, Score]]]: ...
def judge(
    rubric: str | Rubric = "",
    *,
    model: Any = None,
    criteria: Mapping[str, str] | None = None,
    **options: Any,
) -> Scorer[..., Any]:
    """Build a scorer that asks a model for a verdict on each output.

    `model` is a sync or async function from messages to text, or the name of a model on an
    OpenAI-compatible server. `choices` maps each verdict to its score, and `include` names what
    the judge is shown. With `criteria`, one request gives a score for each, under its name.
    """
    _check_arguments(rubric, criteria, model, options)
    text, name, default_include = Rubric(rubric) if isinstance(rubric, str) else rubric
    score_names = tuple(criteria or ())
    if criteria:
        text, options["scores"] = rubric_of(criteria, text), dict(criteria)
    include = tuple(options.pop("include", None) or default_include or ())
    choices = _choices(options.pop("choices", {"pass": 1, "fail": 0}), options.get("scale"))
    retries = options.pop("retries", 2)
    if isinstance(model, str):
        server = {key: options.pop(key) for key in ServerOptions.__annotations__ if key in options}
        model = chat_model(model, tuple(label for label, _ in choices), score_names, **server)

    @built_in("judge")
    def score(
        output: Any,
        expected: Any = MISSING,
        input: Any = MISSING,
        metadata: Mapping[str, Any] | None = None,
        trace: "Trace | None" = None,
    ) -> Any:
        row = {"input": input, "expected": expected, "output": output}
        parts = _parts(include, row, metadata, trace)
        return converse(question_judge(text, choices, score_names, parts, retries), model)

    description = text.strip().partition("\n")[0]
    return scorer(async_like(model, score), **{"name": name, "description": description, **options})


def _check_arguments(rubric: Any, criteria: Any, model: Any, options: Mapping[str, Any]) -> None:
    usage = 'judge("Is the answer polite?", model=...)'
    has_rubric = isinstance(rubric, Rubric) or (isinstance(rubric, str) and rubric.strip())
    check_option(has_rubric or (criteria and rubric == ""), f"a judge needs a rubric: {usage}.")
    check_option(
        criteria is None or _are_criteria(criteria),
        'criteria maps names that differ to questions, such as {"polite": "Is it polite?"}.',
    )
    check_option(
        callable(model) or (isinstance(model, str) and model),
        "a judge needs model=, a model's name or a function from messages to text.",
    )
    declared = (JudgeOptions if callable(model) else NamedModelOptions).__annotations__
    known = ["criteria" if option == "scores" else option for option in declared]
    for option in options:
        check_option(
            option in known,
            f"this judge has no option {option!r}. It takes {', '.join(known)}. Settings such as "
            'temperature go in request={"temperature": 0}, or in your model function.',
        )
    include, retries = options.get("include", ["output"]), options.get("retries", 0)
    check_option(
        not isinstance(include, str) and "output" in include,
        'include lists what the judge sees, with "output": include=["input", "output"].',
    )
    check_option(type(retries) is int and retries >= 0, "retries is a count of 0 or more.")


def _are_criteria(criteria: Any) -> bool:
    return (
        isinstance(criteria, Mapping)
        and all(isinstance(text, str) and text.strip() for text in (*criteria, *criteria.values()))
        and len({name.lower() for name in criteria}) == len(criteria) > 0
    )


def _choices(choices: Any, scale: tuple[float, float] | None) -> Choices:
    low, high = sorted(scale or (0, 1))
    check_option(
        isinstance(choices, Mapping)
        and len({as_label(label) for label in choices}) == len(choices) > 1
        and all(isinstance(n, int | float) and low <= n <= high for n in choices.values()),
        f"choices maps two or more distinct verdicts to scores from {low} to {high}, "
        f'such as {{"yes": {high}, "no": {low}}}. For another range, add scale=(worst, best).',
    )
    return tuple((as_text(label).strip(), float(score)) for label, score in choices.items())


def _parts(
    include: Sequence[str], row: dict[str, Any], metadata: Any, trace: "Trace | None"
) -> dict[str, Any]:
    """Return what the judge is shown, by name."""
    from evaldeco.scorers.attachments import as_shown

    if not include:
        return {k: v for k, v in row.items() if k == "output" or not (v is MISSING or v is None)}
    if "expected" in include:
        required(row["expected"])
    parts = {
        name: row[name] if name in row else _look_up(name, row, metadata, trace) for name in include
    }
    output = as_shown(row["output"])
    if isinstance(output, dict):  # or the context would be judged as a part of the answer
        parts["output"] = {k: v for k, v in output.items() if k in row or k not in include}
    return {name: value for name, value in parts.items() if value is not MISSING}


def _look_up(name: str, row: dict[str, Any], metadata: Any, trace: "Trace | None") -> Any:
    from evaldeco.scorers.attachments import as_shown

    if logged := trace and trace.logged(name):
        return logged[0] if len(logged) == 1 else logged
    for holder in map(as_shown, (row["output"], row["input"], metadata)):
        if isinstance(holder, dict) and name in holder:
            return holder[name]
    raise ScorerError(
        f"the judge needs {name!r}, and found none. Call log({name}=...) in the app, "
        f"or give the output, the input or the row a field named {name!r}."
    )
