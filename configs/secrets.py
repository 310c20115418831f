"""Keeping the passwords of streams out of what is shown."""

import re

# FFmpeg's addresses, also after `Path` has made one slash of two, or a message has cut them short.
_ADDRESS = re.compile(r"(?P<scheme>\b(?:rt[sm]p|http)s?:/+)(?P<rest>\S+)", re.IGNORECASE)
_PLAIN = re.compile(r"[\w.-]+(?::\d+)?(?:/[\w./%-]*)?[\"'`),.:;]*")


def is_address(text: str) -> bool:
    return bool(_ADDRESS.search(text))


def redact(message: str) -> str:
    """Blank each address in a message that has a user, a query or anything else unusual."""
    return _ADDRESS.sub(
        lambda found: found[0] if _PLAIN.fullmatch(found["rest"]) else f"{found['scheme']}***",
        message,
    )
