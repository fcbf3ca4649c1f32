"""Load the templates, and give them the words and helpers that they may use."""

from datetime import datetime
from functools import lru_cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from evaldeco import __version__
from evaldeco.analysis.advice import advice
from evaldeco.analysis.grading import failed_metrics, misses_min_score, passes
from evaldeco.analysis.limits import missed_limits
from evaldeco.analysis.outcomes import outcome_of
from evaldeco.analysis.variants import families
from evaldeco.reports import agreement_report, verdict_wording, wording
from evaldeco.reports.causes import gathering_text
from evaldeco.reports.diff_report import caveats, recheck_lines
from evaldeco.reports.document import visible
from evaldeco.reports.names import eval_labels, shortened_apart
from evaldeco.resources import shipped_folder
from evaldeco.store.browsing import RunName
from evaldeco.ui import links, listing, notation, passages, traces, values, verdicts, views

WEB = shipped_folder("web")
STYLESHEETS = (
    "base.css",
    "layout.css",
    "controls.css",
    "values.css",
    "chats.css",
    "charts.css",
    "labels.css",
    "variants.css",
)


def environment(*, standalone: bool) -> Environment:
    """Build the templates' environment. Standalone pages have no server, so links become text."""
    templates = Environment(
        loader=FileSystemLoader(WEB / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "score": wording.score_text,
        "delta": wording.delta_text,
        "duration": wording.duration_text,
        "cost": wording.cost_text,
        "counted": wording.counted,
        "cut": wording.cut_middle,
        "shortened_apart": shortened_apart,
        "eval_labels": eval_labels,
        "number": "{:,}".format,
        "moment": _moment,
        "option": _option,
        "decoded": values.decoded,
        "preview": values.preview,
        "limited": values.limited,
        "view": views.view_of,
        "outcome": outcome_of,
        "tab_label": listing.tab_label,
        "written": notation.on_one_line,
        "glyphs": passages.glyphs,
    }
    templates.tests["over_a_limit"] = missed_limits
    templates.tests["under_min_score"] = misses_min_score
    templates.tests["failing_a_metric"] = failed_metrics
    templates.globals |= {
        "standalone": standalone,
        "version": __version__,
        "stylesheets": STYLESHEETS,
        "search_limit": listing.SEARCH_LIMIT,
        "links": links,
        "wording": wording,
        "verdict_wording": verdict_wording,
        "agreement_wording": agreement_report,
        "gathering_text": gathering_text,
        "media_source": links.media,
        "caveats": caveats,
        "failed_metrics": failed_metrics,
        "measure_named": verdicts.measure_named,
        "recheck_lines": recheck_lines,
        "passes": passes,
        "missed_limits": missed_limits,
        "variant_families": families,
        "headline": verdicts.headline,
        "reason": verdicts.reason,
        "gravest": verdicts.gravest,
        "row_counts": verdicts.row_counts,
        "scorer_counts": verdicts.scorer_counts,
        "advice": advice,
        "trace_view": traces.trace_view,
    }
    return templates


@lru_cache(maxsize=4000)
def _option(run: RunName) -> str:
    marks = ["partial"] if run.partial else []
    if not run.finished:
        marks.append("unfinished")
    name = wording.cut_middle(run.note or run.run_id, 40)
    return " · ".join([name, *marks, wording.score_text(run.score), _moment(run.started_at)])


def _moment(timestamp: str | None) -> str:
    """Return a timestamp's day and time, in this machine's time zone."""
    if not timestamp:
        return ""
    moment = datetime.fromisoformat(timestamp).astimezone()
    year = "" if moment.year == datetime.now().year else f" {moment.year}"
    return f"{moment:%b} {moment.day}{year}, {moment:%H:%M}"
