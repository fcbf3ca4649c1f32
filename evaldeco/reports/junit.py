"""Write a run as JUnit XML, with a test for each row."""

from collections.abc import Iterator
from html import escape

from evaldeco.analysis.grading import failed_metrics, grade_row, misses_min_score, passes
from evaldeco.analysis.limits import limits_of
from evaldeco.records.rows import RowResult
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.records.source import RunData
from evaldeco.reports.document import one_line, visible
from evaldeco.reports.wording import cut_middle, limit_text, score_text, value_text
from evaldeco.shapes.rows import row_shape

_TEXT_LENGTH = 4000


def junit_lines(data: RunData) -> Iterator[bytes]:
    """Yield a test for each row, and one for each other reason that the run did not pass."""
    run = data.run
    name = f"evaldeco {run.label}" + (f" (partial: {run.partial})" if run.partial else "")
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name={_quoted(name)}>\n'.encode()
    for record in run.evals:
        yield from _eval_suite(data, record)
    if problems := _run_problems(run):
        yield _suite("evaldeco", len(problems), 0, len(problems), 0)
        yield from (_case("evaldeco", name, 0, problem) for name, problem in problems)
        yield b"</testsuite>\n"
    yield b"</testsuites>\n"


def _eval_suite(data: RunData, record: EvalRecord) -> Iterator[bytes]:
    totals, requirements = record.totals, _requirements(record)
    tests = totals.total_tests + len(requirements)
    failures = totals.failed + sum(1 for why in requirements.values() if why)
    yield _suite(record.name, tests, failures, totals.errors, _count_skipped(data, record))
    yield from (_row_case(record, row) for row in data.results(record.name))
    for name, why in requirements.items():
        yield _case(record.name, name, 0, _problem("failure", why) if why else "")
    yield b"</testsuite>\n"


def _requirements(record: EvalRecord) -> dict[str, str | None]:
    """Return what the eval as a whole must meet, each with why it was missed or else None."""
    totals, min_score = record.totals, record.definition.min_score
    found: dict[str, str | None] = {}
    if min_score is not None:
        why = f"scored {score_text(totals.score)}, under {min_score}"
        found["min_score"] = why if misses_min_score(record) else None
    failed = failed_metrics(record)
    for name, stats in totals.metrics.items():
        value = score_text(stats.value)
        found[f"metric {name}"] = f"{name} ({value}) {failed[name]}" if name in failed else None
    for limit in limits_of(record):
        found[limit.option] = None if limit.is_met else limit_text(limit)
    return found


def _count_skipped(data: RunData, record: EvalRecord) -> int:
    """Count the rows that every scorer skipped. The count comes first, so it takes its own pass."""
    totals = record.totals
    if any(stats.scored == totals.total_tests for stats in totals.stats.values()):
        return 0
    return sum(_is_skipped(record, row) for row in data.results(record.name))


def _is_skipped(record: EvalRecord, row: RowResult) -> bool:
    is_scored = any(trial.scores for trial in row.trials)
    return bool(record.definition.scorers) and not is_scored and not row.has_error


def _run_problems(run: Run) -> list[tuple[str, str]]:
    problems = [
        (f"load error {number}", _problem("error", error.message, error.traceback))
        for number, error in enumerate(run.load_errors, start=1)
    ]
    if run.status != "complete":
        problems.append(("status", _problem("error", f"the run is {run.status}")))
    return problems


def _row_case(record: EvalRecord, row: RowResult) -> bytes:
    scorers = record.definition.scorers
    grade, body = grade_row(scorers, row), ""
    if grade.status == "error":
        shape = row_shape(scorers, row)
        body = _problem("error", shape.error or "", shape.traceback)
    elif grade.status == "failed":
        message = "; ".join(
            f"{each.name} scored {score_text(grade.means[each.name])}, under {each.threshold}"
            for each in scorers
            if each.threshold is not None and each.name in grade.means
            if not passes(grade.means[each.name], each)
        )
        values = {"input": row.input, "expected": row.expected, "output": row.trials[0].output}
        text = "\n".join(f"{key}: {value_text(value)}" for key, value in values.items() if value)
        body = _problem("failure", message, text)
    elif _is_skipped(record, row):
        body = _problem("skipped", "every scorer skipped this row")
    return _case(record.name, row.id, row.duration_ms, body)


def _suite(name: str, tests: int, failures: int, errors: int, skipped: int) -> bytes:
    counts = f'tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}"'
    return f"<testsuite name={_quoted(name)} {counts}>\n".encode()


def _case(suite: str, name: str, duration_ms: float, body: str) -> bytes:
    attributes = f'classname={_quoted(suite)} name={_quoted(name)} time="{duration_ms / 1000:.3f}"'
    return f"<testcase {attributes}>{body}</testcase>\n".encode()


def _problem(tag: str, message: str, text: str = "") -> str:
    text = escape(visible(cut_middle(text, _TEXT_LENGTH)))
    return f"<{tag} message={_quoted(message)}>{text}</{tag}>"


def _quoted(text: str) -> str:
    return f'"{escape(one_line(text))}"'
