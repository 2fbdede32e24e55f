"""Small pieces of sentences."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    """Three significant digits, but a whole part is never rounded."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def duration(ms: float) -> str:
    """Such as `86.4 ms` or `1.75 s`."""
    return f"{number(ms)} ms" if round(ms) < 1000 else f"{number(ms / 1000)} s"


def listed(items: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def first_few(sentences: Sequence[str], most: int) -> str:
    more = len(sentences) - most
    return " ".join([*sentences[:most], *([f"And {more:,} more."] if more > 0 else [])])
