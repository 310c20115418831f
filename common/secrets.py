"""Keeping the passwords of streams out of what is shown."""

import re

# These also fit after `Path` has made one slash of two, or a message has cut an address short.
_STREAM = re.compile(r"\b(?:rt[sm]p|http)s?:/", re.IGNORECASE)
_ADDRESS = re.compile(r"(?P<scheme>\b[a-z]{3,}:/+)(?P<rest>\S+)", re.IGNORECASE)
# Google's weights are at addresses that end in their generation, which users have to be told.
_PLAIN = re.compile(r"[\w.-]+(?::\d+)?(?:/[\w./%-]*)?(?:\?generation=\d+)?[\"'`),.:;]*")
_SCHEMELESS = re.compile(r"[\w.-]+:\S+@[\w.-]+(?::\d+)?/\S*")


def is_address(text: str) -> bool:
    return bool(_STREAM.search(text))


def redact(message: str) -> str:
    """Blank each address in a message that has a user, a query or anything else unusual."""
    message = _ADDRESS.sub(
        lambda found: found[0] if _PLAIN.fullmatch(found["rest"]) else f"{found['scheme']}***",
        message,
    )
    return _SCHEMELESS.sub("***", message)
