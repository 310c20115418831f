"""The error that users are meant to read, and help in wording it."""

import difflib
from collections.abc import Iterable

from resight.common.secrets import redact


class ResightError(Exception):
    """Bad input, or something missing. The message is one line: the cause, then the mend."""

    def __str__(self) -> str:
        return redact(super().__str__())


def suggest(word: str, known: Iterable[str]) -> str:
    """Return the end of a message about a `word` that is not among the `known` ones."""
    spellings = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(word.casefold(), spellings, n=1):
        return f"did you mean {spellings[nearest[0]]!r}?"
    return f"choose from {', '.join(sorted(spellings.values()))}" if spellings else "there are none"


def first_sentence(error: Exception) -> str:
    """The cause alone. Libraries follow it with paragraphs of advice for their own developers."""
    return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
