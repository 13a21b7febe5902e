"""Small turns of phrase that every page needs."""

from collections.abc import Iterable


def listed(items: Iterable[str], word: str = "and") -> str:
    *first, last = items
    return f"{', '.join(first)} {word} {last}" if first else last
