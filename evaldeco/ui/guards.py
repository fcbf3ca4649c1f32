"""Admit this machine's browser or the holder of the token to the UI, and no other site."""

from hashlib import sha256
from secrets import compare_digest
from urllib.parse import quote

from flask import Flask, abort, redirect, request
from werkzeug.wrappers import Response

from evaldeco.ui.links import Address

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; object-src 'none'; form-action 'self';"
        " frame-ancestors 'none'; img-src 'self' data:; media-src 'self' data:"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")


def guard(app: Flask, host: str, token: str | None) -> None:
    @app.before_request
    def admit() -> Response | None:
        if token is None:
            _require_local_name(host)
        elif welcome := _require_token(token):
            return welcome
        if request.method not in ("GET", "HEAD"):
            _require_same_origin()
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _require_local_name(host: str) -> None:
    """Refuse a foreign host name, which another site could point here to read what is served."""
    name = request.host.lower()
    name = name if name.endswith("]") else name.rsplit(":", 1)[0]
    if name not in (*LOCAL_NAMES, host):
        abort(403, "This address is not served. Open the one that evaldeco printed.")


def _require_token(token: str) -> Response | None:
    """Refuse a request without the token. One in the address is swapped for a cookie."""
    # Cookies ignore ports, so each server's has its own name.
    cookie = f"evaldeco_{sha256(token.encode()).hexdigest()[:8]}"
    given = request.args.get("token") or request.cookies.get(cookie, "")
    if not compare_digest(given.encode(), token.encode()):
        abort(403, "This needs the token. Open the address that evaldeco printed.")
    if "token" not in request.args:
        return None
    page = Address("/" + quote(request.path.lstrip("/")), request.args.to_dict()).but(token=None)
    response = redirect(str(page))
    response.set_cookie(cookie, token, httponly=True, samesite="Lax")
    return response


def _require_same_origin() -> None:
    """Refuse another site's POST. Browsers always name the origin, so one without is no page's."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.origin
    own = (
        site == "same-origin" if site else not origin or origin.partition("://")[2] == request.host
    )
    if not own:
        abort(403, "Another site may not change anything here.")
