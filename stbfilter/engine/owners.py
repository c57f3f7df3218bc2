"""Which of the claims on a stretch of air explain it best."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stbfilter.engine.claims import Claim, Pair
from stbfilter.engine.examples import ClipExample
from stbfilter.engine.sounds import DIFFERENT, SoundLog

# In seconds of air that an explanation must make up for.
EVENT_COST_S, PARTIAL_COST_S = 1.0, 1.5
SAME_LENGTH_S = 0.8
# A finalist's support is up to 1 for its pictures, and up to 1 for its sound.
SAME_SUPPORT = 0.25
CLEAN_ERROR, CHANCE_ERROR, UNKNOWN_SOUND = 0.15, 0.45, 0.4


class Finalist(NamedTuple):
    """All that speaks for one filter on one stretch of air."""

    claim: Claim
    """The one that gives the edges."""
    pictures: tuple[Claim, ...]
    sound_error: float | None

    @property
    def support(self) -> float:
        seen = sum(self.claim.overlap_s(each) for each in self.pictures) / self.claim.length_s
        if self.sound_error is None:
            return min(seen, 1) + UNKNOWN_SOUND
        heard = (CHANCE_ERROR - self.sound_error) / (CHANCE_ERROR - CLEAN_ERROR)
        return min(seen, 1) + min(max(heard, 0), 1)

    @property
    def sounds_different(self) -> bool:
        return self.sound_error is not None and self.sound_error > DIFFERENT


def stretches(claims: Sequence[Claim]) -> list[Claim]:
    """The claims that do not meet and together explain the most air, in order of time."""
    plans: list[tuple[float, list[Claim]]] = [(0.0, [])]
    for claim in sorted(claims, key=lambda each: each.end_s):
        worth_s = claim.length_s - EVENT_COST_S - (0 if claim.whole else PARTIAL_COST_S)
        free = (plan for plan in plans if not plan[1] or not claim.meets(plan[1][-1]))
        total_s, chosen = max(free, key=lambda plan: plan[0])
        plans.append((total_s + max(worth_s, claim.length_s / 100), [*chosen, claim]))
    return max(plans, key=lambda plan: plan[0])[1]


def finalists(
    stretch: Claim, claims: Sequence[Claim], pairs: Mapping[int, list[Pair]], log: SoundLog
) -> list[Finalist]:
    """The filters that explain a stretch about equally well, the likeliest first.

    They must span it. Then what matches in both picture and sound goes before what matches in
    one, and then a whole airing before a partial one.
    """
    by_filter: dict[str, list[Claim]] = {}
    for claim in filter(stretch.meets, claims):
        by_filter.setdefault(claim.filter, []).append(claim)
    found = []
    for own in by_filter.values():
        spanning = [
            each
            for each in own
            if each.confirmed and each.length_s >= stretch.length_s - SAME_LENGTH_S
        ]
        if spanning:
            claim = max(spanning, key=lambda each: (each.whole, not each.by_sound, each.length_s))
            found.append(_finalist(claim, own, pairs, log))
    least = max(each.support for each in found) - SAME_SUPPORT
    found = [each for each in found if each.support >= least]
    found = [each for each in found if each.claim.whole] or found
    return sorted(found, key=lambda each: (-each.support - each.claim.score, each.claim.filter))


def is_same_example(one: ClipExample, other: ClipExample) -> bool:
    """Also where one filter takes a file as a clip, and another as a sound."""
    same_part = abs(one.in_s - other.in_s) + abs(one.duration_s - other.duration_s) < SAME_LENGTH_S
    return one.digest == other.digest or (bool(one.file) and one.file == other.file and same_part)


def _finalist(
    claim: Claim, own: list[Claim], pairs: Mapping[int, list[Pair]], log: SoundLog
) -> Finalist:
    # Sound knows its place best: pictures that stand still could be from anywhere in the clip.
    heard = [each for each in own if each.by_sound and each.overlap_s(claim) > claim.length_s / 2]
    guide = heard[0] if heard else claim
    pictures = tuple(each for each in own if not each.by_sound)
    return Finalist(claim, pictures, log.worst_error(claim, pairs[guide.key]))
