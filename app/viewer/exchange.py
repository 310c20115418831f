"""Reading a request's parameters, and shaping its answer."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from flask import Response, abort, request

from resight.configs import ResightError
from resight.memory import to_json
from resight.memory.queries.lookup import as_id, find_word

PAGE = 60  # records, unless `limit` says otherwise
LARGEST_PAGE = 1000


def numbers(key: str) -> list[int]:
    values = []
    for text in request.args.getlist(key):
        if (value := as_id(text)) is None:
            raise ResightError(f"{key} cannot be {text!r}; give a whole number")
        values.append(value)
    return values


def number(key: str) -> int | None:
    return next(iter(numbers(key)), None)


def limit(default: int = PAGE) -> int:
    asked = number("limit")
    if asked is not None and not 1 <= asked <= LARGEST_PAGE:
        raise ResightError(f"limit cannot be {asked}; give 1 to {LARGEST_PAGE}")
    return asked or default


def filters(allowed: type) -> dict[str, Any]:
    """The parameters that choose records. An empty one, as a form sends, is left out."""
    return {
        find_word("filter", key, allowed.__annotations__): text
        for key, text in request.args.items()
        if text and key not in ("limit", "after", "token")
    }


def field(key: str, kind: type) -> Any:
    """The one field of a JSON body, which may be null."""
    body = request.get_json()
    if (
        not isinstance(body, dict)
        or body.keys() != {key}
        or type(body[key]) not in (kind, type(None))
    ):
        raise ResightError(f'send {{"{key}": ...}}, with a value of type {kind.__name__} or null')
    return body[key]


def json(answer: object) -> Response:
    return Response(to_json(answer), mimetype="application/json")


def jpeg(picture: bytes) -> Response:
    return Response(picture, mimetype="image/jpeg")


def page(listing: Callable[..., Iterable[Any]]) -> Response:
    """One page of a listing, with the address of the next in a `Link` header."""
    most = limit()
    records = list(listing(limit=most + 1, after=number("after")))
    response = json(records[:most])
    if len(records) > most:
        query = urlencode({**request.args.to_dict(), "after": records[most - 1].id})
        response.headers["Link"] = f'<{request.path}?{query}>; rel="next"'
    return response


@contextmanager
def or_not_found() -> Iterator[None]:
    try:
        yield
    except ResightError as error:
        abort(404, str(error))
