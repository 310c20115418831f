"""Making users' text safe to show on a terminal."""

import re

# What a terminal would obey rather than show: controls other than tab and newline, Unicode's line
# breaks, the overrides of text direction, and the surrogates for bad bytes in a file name.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202d\u202e\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Spell out each control as Python does, such as `\\x1b`. Tabs and newlines stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def escape_controls_in_json(text: str) -> str:
    """Spell out each control as JSON does, so that the text still parses to the same value."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def printable(text: str) -> str:
    """The text as one line that cannot redraw the terminal."""
    return escape_controls(text).replace("\t", r"\t").replace("\n", r"\n")
