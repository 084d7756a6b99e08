"""The page at `/`: a few static files that call the REST API."""

import html
from importlib.resources import files

from starlette.responses import Response

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def responses(model_name: str) -> dict[str, Response]:
    """The reply for each of the page's paths."""
    replies = {}
    for path, (name, media_type) in _FILES.items():
        text = files(__name__).joinpath(name).read_text(encoding="utf-8")
        text = text.replace("{{name}}", html.escape(model_name))
        replies[path] = Response(text, headers=_HEADERS, media_type=media_type)
    return replies
