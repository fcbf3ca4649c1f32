"""Build the Flask application, with its routes and what all pages have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import blake2b
from io import BytesIO
from typing import Any
from urllib.parse import quote

import msgspec
from flask import Flask, abort, redirect, send_file
from flask.typing import ResponseReturnValue
from htmx_flask import Htmx, make_response, request
from werkzeug.exceptions import HTTPException

from evaldeco.errors import EvaldecoError, short_path
from evaldeco.shapes.rows import row_shape
from evaldeco.store import browsing
from evaldeco.store.database import StoreError
from evaldeco.store.history import open_history
from evaldeco.store.labels import LabelFile
from evaldeco.store.refs import UnknownRef
from evaldeco.ui import (
    compare_page,
    links,
    overview_pages,
    review_page,
    row_page,
    run_page,
    variants_page,
)
from evaldeco.ui.guards import guard
from evaldeco.ui.memo import Memo
from evaldeco.ui.settings import Settings
from evaldeco.ui.templating import WEB, environment
from evaldeco.ui.visit import Visit

MAX_REQUEST_BYTES = 100_000
_PLAIN_TEXT = {"Content-Type": "text/plain; charset=utf-8"}
_RUN = "/runs/<path:ref>"  # A note may have a slash, as a branch's name does.
_ROW = f"{_RUN}/rows/<int(max=1000000000000):position>"
_PAGES: dict[str, tuple[str, Callable[..., dict[str, Any]]]] = {
    "home": ("/", overview_pages.home),
    "eval": ("/eval", overview_pages.evaluation),
    "run": (_RUN, run_page.run),
    "row": (_ROW, row_page.row),
    "compare": ("/compare", compare_page.compare),
    "variants": ("/variants", variants_page.variants),
}


def create_app(settings: Settings, host: str = "127.0.0.1", token: str | None = None) -> Flask:
    app = Flask(__name__, static_folder=WEB / "static")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    Htmx(app)
    guard(app, host, token)
    site = _Site(settings)
    for name, (rule, build) in _PAGES.items():
        app.add_url_rule(rule, name, partial(site.page, name, build))
    for rule in ("/review/<path:ref>", f"{_ROW}/label"):
        app.add_url_rule(rule, view_func=site.review)
        app.add_url_rule(rule, view_func=site.save_label, methods=["POST"])
    app.add_url_rule(f"{_ROW}.json", view_func=site.row_json)
    app.add_url_rule("/media/<digest>", view_func=site.media)
    app.add_url_rule(f"{_RUN}/note", view_func=site.set_note, methods=["POST"])
    app.add_url_rule(
        "/watch/<any(pause,resume,rerun,stop_run):action>", view_func=site.steer, methods=["POST"]
    )
    app.register_error_handler(EvaldecoError, site.explain)
    app.register_error_handler(HTTPException, site.refuse)
    return app


class _Site:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._watcher, self._memo = settings, settings.watcher, Memo()
        self._templates = environment(standalone=False)
        for name in self._templates.list_templates():
            self._templates.get_template(name)  # Compiled now, and not while someone waits.

    def page(
        self, name: str, build: Callable[..., dict[str, Any]], **path: Any
    ) -> ResponseReturnValue:
        """Render a page. An open one asks again and again, and gets 204 until there is news."""
        with self._visit() as visit:
            revision, shown = self._revision(visit), request.headers.get("X-Revision")
            if shown == revision:
                return "", 204
            common = {"here": visit.here, "latest": visit.history.latest()}
            try:
                context = build(visit, **path)
            except EvaldecoError as error:
                if request.htmx and shown is None:
                    raise  # The page stays, and says what was wrong with the click.
                # A run may come or go, so a page that cannot be shown keeps asking too.
                html = self._render("problem", revision=revision, message=str(error), **common)
                return html, 200 if request.htmx else _status_of(error)
            revision = "" if visit.unfinished else revision
            return self._render(name, revision=revision, **common, **context)

    def row_json(self, ref: str, position: int) -> ResponseReturnValue:
        with self._visit() as visit:
            run, record, row = row_page.find_row(visit, ref, position)
            rechecks = row_page.rechecks_of(visit, run, record, position)
        shape = msgspec.json.encode(row_shape(record.definition.scorers, row, rechecks))
        return msgspec.json.format(shape), {"Content-Type": "application/json"}

    def media(self, digest: str) -> ResponseReturnValue:
        """Serve an image or a sound under the type that its bytes show, and by ranges."""
        with self._visit() as visit:
            content = visit.history.media_content(digest)
        if content is None:
            abort(404, "This image or sound is no longer stored.")
        response = send_file(BytesIO(content.data), content.mime)
        response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
        return response

    def review(self, ref: str, position: int | None = None) -> ResponseReturnValue:
        """Render the one page that follows no news, since its output must stay until labelled."""
        with self._visit() as visit:
            visit.patient = True
            context = review_page.review(visit, ref, position)
            return self._render("review", revision=None, latest=visit.history.latest(), **context)

    def save_label(self, ref: str, position: int | None = None) -> ResponseReturnValue:
        with self._visit() as visit:
            return redirect(str(review_page.save(visit, request.form, ref, position)), 303)

    def set_note(self, ref: str) -> ResponseReturnValue:
        with self._visit() as visit:
            run_id = visit.run(ref).run_id
            visit.history.set_note(run_id, request.form["note"])
        return _done(links.run(run_id))

    def steer(self, action: str) -> ResponseReturnValue:
        if self._watcher is None:
            abort(404, "Nothing is being watched. Start `evaldeco dev` for that.")
        getattr(self._watcher, action)()
        return _done(links.home())

    def explain(self, error: EvaldecoError) -> ResponseReturnValue:
        return self._problem(str(error), _status_of(error))

    def refuse(self, error: HTTPException) -> ResponseReturnValue:
        if error.code == 403:  # Told nothing of the project.
            return str(error.description), 403, _PLAIN_TEXT
        return self._problem(str(error.description), error.code or 500)

    def _problem(self, message: str, status: int) -> ResponseReturnValue:
        if request.htmx:
            return message, status, _PLAIN_TEXT
        return self._render("problem", message=message, revision=None), status

    def _render(self, name: str, **context: Any) -> str:
        project = self._settings.current()
        return self._templates.get_template(f"{name}.html").render(
            section=name,
            project=project.root.name,
            database=short_path(project.database),
            watch=self._watcher.state if self._watcher else None,
            watch_stopped=bool(self._watcher and self._watcher.stopped),
            **context,
        )

    def _revision(self, visit: Visit) -> str:
        history, watch = visit.history, self._watcher and self._watcher.state
        state = (
            history.path,
            visit.gate,
            browsing.change_token(history),
            visit.labels.change_token(),
            watch,
        )
        return blake2b(repr(state).encode(), digest_size=8).hexdigest()

    @contextmanager
    def _visit(self) -> Iterator[Visit]:
        here = links.Address(quote(request.path), request.args.to_dict())
        project = self._settings.current()
        with open_history(project.database) as history:
            labels = LabelFile(project.root)
            visit = Visit(
                history, labels, self._memo, project.gate, here, patient=bool(request.htmx)
            )
            with links.keeping_baseline(visit.chosen_baseline):
                yield visit


def _status_of(error: EvaldecoError) -> int:
    if isinstance(error, UnknownRef):
        return 404
    return 500 if isinstance(error, StoreError) else 400


def _done(fallback: links.Address) -> ResponseReturnValue:
    response: ResponseReturnValue = (
        make_response("", 204, trigger="saved") if request.htmx else redirect(str(fallback), 303)
    )
    return response
