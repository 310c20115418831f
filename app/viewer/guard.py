"""Keeping other web sites out. Any page in the user's browser can send requests to loopback."""

import re

from flask import Response, abort, request

# Any port, so that a forwarded one works. Another name may be a site's, pointed at 127.0.0.1.
OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)
OWN_SITE = ("same-origin", "none")  # "none": an address that the user typed

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # or a forgotten object's crops would outlive it in the browser
}


def refuse_strangers() -> None:
    host = request.headers.get("Host", "")
    if not OWN_HOST.fullmatch(host):
        abort(403, "the viewer answers only as 127.0.0.1 or localhost; use one of those")
    own_origin = request.origin in (None, f"http://{host}")
    # Browsers send no Origin for a picture. A link from elsewhere may lead to the page itself.
    own_site = request.headers.get("Sec-Fetch-Site", "none") in OWN_SITE or request.path == "/"
    if not (own_origin and own_site):
        abort(403, "the viewer answers only its own pages; open it directly")


def confine(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
