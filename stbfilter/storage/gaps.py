"""Arithmetic on stretches of time that were not watched. A list of gaps is in order."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Gap(NamedTuple):
    """Time that was not watched."""

    start: float
    end: float
    cause: str


def uncovered(
    spans: Iterable[tuple[float, float, str | None]], since: float, until: float, between: str
) -> Iterator[Gap]:
    """The spans with a cause, and the time `between` spans. The spans are sorted by start."""
    reached = since
    for start, end, cause in spans:
        if start >= until:
            break
        if end <= reached:
            continue
        if start > reached:
            yield Gap(reached, start, between)
            reached = start
        end = min(end, until)
        if cause is not None and end > reached:
            yield Gap(reached, end, cause)
        reached = end
    if reached < until:
        yield Gap(reached, until, between)


def in_either(gaps: list[Gap], others: Iterable[Gap]) -> list[Gap]:
    """Where the two overlap, the cause in `gaps` stands."""
    covered = [(start, end, None) for start, end, _ in gaps]
    return sorted([*gaps, *(part for other in others for part in uncovered(covered, *other))])


def in_both(gaps: list[Gap], others: list[Gap], weak_cause: str = "") -> list[Gap]:
    """The cause in `gaps` stands, unless it is `weak_cause`."""
    shared, index = [], 0
    for start, end, cause in gaps:
        while index < len(others) and (other := others[index]).start < end:
            if other.end > start:
                reason = other.cause if cause == weak_cause else cause
                shared.append(Gap(max(start, other.start), min(end, other.end), reason))
            if other.end > end:
                break
            index += 1
    return shared


def by_cause(gaps: Iterable[Gap]) -> dict[str, float]:
    """Seconds."""
    seconds: dict[str, float] = {}
    for start, end, cause in gaps:
        seconds[cause] = seconds.get(cause, 0) + end - start
    return seconds
