"""Show one output for review, drawn at random or picked from a table, and save its label."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from evaldeco.analysis.agreement import verdict_of
from evaldeco.analysis.outcomes import telling_trial
from evaldeco.analysis.sampling import Draw, drawing_order, draws, random_sample
from evaldeco.errors import EvaldecoError
from evaldeco.records.labels import Label, PassOrFail, label_of
from evaldeco.records.rows import ABSENT, RowResult, Trial
from evaldeco.records.runs import EvalRecord, Run
from evaldeco.store.labels import MAX_COMMENT_LENGTH
from evaldeco.ui import links
from evaldeco.ui.cards import RowCard
from evaldeco.ui.links import Address
from evaldeco.ui.row_page import find_row, trail_of
from evaldeco.ui.trails import Trail
from evaldeco.ui.visit import Visit

_VERDICTS: dict[str, PassOrFail] = {"pass": "pass", "fail": "fail"}


class Subject(NamedTuple):
    """A subject is the output under review."""

    run: Run
    record: EvalRecord
    row: RowResult
    trial: Trial
    is_drawn: bool

    def address(self, visit: Visit) -> Address:
        """Name the very output, so that a newer run or another tab cannot redirect its label."""
        run_id, name, position = self.run.run_id, self.record.name, self.row.position
        if self.is_drawn:
            return links.review(run_id, name, row=position)
        query = visit.here.but(eval=name, trial=self.trial.number + 1).fields
        return links.label(links.row(run_id, position, query))


def review(visit: Visit, ref: str, position: int | None = None) -> dict[str, Any]:
    """Show the picked row at `position`, or else a drawn one."""
    return _drawn_page(visit, ref) if position is None else _picked_page(visit, ref, position)


def save(visit: Visit, form: Mapping[str, str], ref: str, position: int | None = None) -> Address:
    """Save the label of the output that the address names, and return the address of its page."""
    drawn_position = visit.number("row")
    if position is not None:
        subject = _picked(visit, ref, position)
    elif drawn_position is not None:
        run, record, _ = find_row(visit, ref, drawn_position)
        [draw] = draws(visit.data(run), record.name, [drawn_position], {})
        subject = Subject(run, record, draw.row, draw.trial, is_drawn=True)
    else:
        raise EvaldecoError("The address does not say which row to label.")
    if not (verdict := _VERDICTS.get(form.get("verdict", ""))):
        raise EvaldecoError("A label is pass or fail.")
    _, record, row, trial, is_drawn = subject
    comment = form.get("comment", "").replace("\r\n", "\n")
    visit.labels.add(record.name, row, trial, verdict, comment=comment, random=is_drawn)
    return subject.address(visit)


def _picked(visit: Visit, ref: str, position: int) -> Subject:
    run, record, row = find_row(visit, ref, position)
    asked = [trial for trial in row.trials if trial.number + 1 == visit.number("trial")]
    trial = asked[0] if asked else telling_trial(row, None)
    return Subject(run, record, row, trial, is_drawn=False)


def _picked_page(visit: Visit, ref: str, position: int) -> dict[str, Any]:
    run, record, row, trial, _ = subject = _picked(visit, ref, position)
    label = label_of(visit.labels.of_eval(record.name), row, trial)
    trail = trail_of(visit, run, record, position)
    trail = trail._replace(
        previous=trail.previous and links.label(trail.previous),
        next=trail.next and links.label(trail.next),
    )
    page = {"run": run, "record": record, "trail": trail, "sample": None}
    return page | _output(visit, subject, label, label)


def _drawn_page(visit: Visit, ref: str) -> dict[str, Any]:
    run = visit.run(ref)
    record = visit.chosen_eval(run)
    data, name, labels = visit.data(run), record.name, visit.labels.of_eval(record.name)
    order = visit.remembered(("drawing order", name), [run], lambda: drawing_order(data, name))
    assert order is not None  # The visit is patient.
    sample = random_sample(data, name, order, labels)
    trail = Trail(links.run(run.run_id, eval=name), name)
    page = {"run": run, "record": record, "trail": trail, "sample": sample, "card": None}
    draw = sample.next
    if (asked := visit.number("row")) is not None:
        [draw] = draws(data, name, [find_row(visit, ref, asked)[2].position], labels)
    if draw is None:
        return page

    def address(other: Draw | None) -> Address | None:
        return links.review(run.run_id, name, row=other.row.position) if other else None

    # A run in progress may have stored the row since its order was drawn.
    at = order.index(draw.row.position) if draw.row.position in order else len(order)
    earlier = (each for each in draws(data, name, order[:at][::-1], labels) if not each.trial.error)
    later = (each for each in draws(data, name, order[at + 1 :], labels) if each.needs_label)
    page["trail"] = trail._replace(
        place=f"Draw {at + 1:,} of {len(order):,}",
        previous=address(next(earlier, None)),
        next=address(next(later, None)) or links.review(run.run_id, name),
    )
    subject = Subject(run, record, draw.row, draw.trial, is_drawn=True)
    return page | _output(visit, subject, draw.label, label_of(labels, draw.row, draw.trial))


def _output(
    visit: Visit, subject: Subject, label: Label | None, any_label: Label | None
) -> dict[str, Any]:
    """Describe the output. A drawn one keeps the comment of its hand-picked label, if any."""
    scorers, trial = subject.record.definition.scorers, subject.trial
    return {
        "card": RowCard(subject.row, scorers, trial),
        "address": subject.address(visit),
        "label": label,
        "comment": any_label.comment if any_label else "",
        "max_comment": MAX_COMMENT_LENGTH,
        "dissenters": [
            scorer.name
            for scorer in scorers
            if label and verdict_of(scorer, trial) not in (None, label.verdict)
        ],
        "task_calls": _task_calls(trial.trace),
    }


def _task_calls(trace: Raw) -> Raw:
    """Keep only the task's model calls, since a scorer's calls, logs and spans tell its verdict."""
    if not trace:
        return ABSENT
    parts = msgspec.json.decode(trace, type=dict[str, Raw])
    return Raw(msgspec.json.encode({"usage": parts.get("usage", [])}))
