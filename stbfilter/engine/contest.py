"""One airing, one event: claims on the same stretch of air compete for it.

A contest is told of as one airing, under the filter that leads. When its last claim has ended,
`owners` names the finalists, and a close look chooses among them.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from math import inf

from stbfilter.engine.airing import Airing
from stbfilter.engine.claims import Claim, Pair
from stbfilter.engine.looks import MAX_LOOK_S, MAX_SUBJECTS, Look, Subject, Verdict
from stbfilter.engine.owners import Finalist, finalists, is_same_example, stretches
from stbfilter.engine.sounds import SoundLog

LEAD_S = 1.5  # by which a claim must outlast the leader to take over; reports are 1 s apart
BOTH_SENSES = 0.4  # what a second of a filter's other claims adds to its standing
# Claims on something that goes on for hours, such as a still, could keep a contest open as long.
# So one admits no more after this many lengths of its longest example, and this many seconds.
MOST_LENGTHS, MOST_S = 3, 30
MAX_PAIRS = 1024
MAX_RESEMBLES = 20
_REMEMBERED = 32


class Contest:
    """Claims that meet, and what has been said of them so far."""

    def __init__(self, keys: Iterator[int]) -> None:
        self.claims: dict[int, Claim] = {}
        self.pairs: dict[int, list[Pair]] = {}
        self.told: dict[int, Airing] = {}
        """The last report of each airing, by its key. Only twins have more than one."""
        self._keys = keys
        self._leader: int | None = None

    @property
    def is_over(self) -> bool:
        return all(claim.final for claim in self.claims.values())

    def admits(self, claim: Claim) -> bool:
        first = next(iter(self.claims.values()))
        longest_s = max(each.definition.example.duration_s for each in self.claims.values())
        return claim.start_s < first.start_s + MOST_LENGTHS * longest_s + MOST_S

    def add(self, claim: Claim) -> list[Airing]:
        """Take a claim's latest state, and give the reports that it calls for."""
        before, self.claims[claim.key] = self.claims.get(claim.key), claim
        if before is None or before.first != claim.first:
            self.pairs[claim.key] = [claim.first]
        pairs = self.pairs[claim.key]
        if claim.last.time_s > pairs[-1].time_s:
            pairs[:] = [*pairs[-MAX_PAIRS:], claim.last]
        if claim.confirmed and not claim.final and self._takes_lead(claim):
            self._leader = claim.key
        if self._leader is None or claim.final:
            return []
        leader = self.claims[self._leader]
        if claim is leader:
            return [self._tell(claim, next(iter(self.told), None))]
        if claim.confirmed and _are_twins(claim, leader) and claim.by_sound == leader.by_sound:
            # Among rivals a twin waits for the end, since its event could not be taken back.
            key = next((k for k, told in self.told.items() if told.filter == claim.filter), None)
            rivals = (c for c in self.claims.values() if not _is_like(c, leader))
            if key is not None or not any(rivals):
                return [self._tell(claim, key)]
        return []

    def _tell(self, claim: Claim, key: int | None) -> Airing:
        airing = claim.as_airing(key=next(self._keys) if key is None else key)
        self.told[airing.key] = airing
        return airing

    def _takes_lead(self, claim: Claim) -> bool:
        if self._leader is None:
            return True
        leader = self.claims[self._leader]
        if _are_twins(claim, leader):
            return False
        return self._standing(claim) > self._standing(leader) + LEAD_S

    def _standing(self, claim: Claim) -> float:
        others = (c for c in self.claims.values() if c.filter == claim.filter and c is not claim)
        return claim.length_s + BOTH_SENSES * sum(claim.overlap_s(other) for other in others)


class Decision:
    """One stretch of a contest that is over. It waits for its close look, if it needs one."""

    def __init__(self, field: list[Finalist], rivals: list[Claim], told: list[Airing]) -> None:
        self.field, self.told = field[:MAX_SUBJECTS], told
        self._everyone, self._rivals = field, rivals

    def airings(
        self, verdict: Verdict | None, checked: bool | None, keys: Iterator[int]
    ) -> list[Airing]:
        """The final reports: the owner's, and those of filters with the very same example."""
        owner = self.field[verdict.best if verdict else 0].claim
        winners = [each for each in self._everyone if _is_like(each.claim, owner)]
        resembles = dict.fromkeys(c.filter for c in self._rivals if not _is_like(c, owner))
        own_keys = {each.filter: each.key for each in self.told}
        names = {each.claim.filter for each in winners}
        spare = [each for each in self.told if each.filter not in names]
        airings = []
        for each in winners:
            claim = each.claim
            difference = (
                verdict.difference if verdict and len(claim.definition.example.frames) else None
            )
            if difference:
                difference = difference._replace(airing_s=difference.airing_s - claim.start_s)
            airings.append(
                claim.as_airing(
                    key=own_keys.get(claim.filter) or (spare.pop(0).key if spare else next(keys)),
                    differs=("picture",) * bool(difference) + ("sound",) * each.sounds_different,
                    resembles=tuple(resembles)[:MAX_RESEMBLES],
                    checked=checked,
                    difference=difference,
                    unsettled=checked is False and len(winners) < len(self._everyone),
                )
            )
        return airings + [replace(each, final=True) for each in spare]


class Contests:
    """One channel's contests. An independent filter has contests of its own."""

    def __init__(self, keys: Iterator[int]) -> None:
        self.log = SoundLog()
        self.has_pictures = False
        self.looks: list[Look] = []
        """Those that have not been handed out."""
        self._keys = keys
        self._open: list[tuple[str | None, Contest]] = []
        self._ended: deque[tuple[str | None, Claim]] = deque(maxlen=_REMEMBERED)
        self._waiting: dict[int, Decision] = {}

    @property
    def held_from_s(self) -> float:
        """The earliest moment that a close look, or the recording of a late event, may yet need."""
        return min(
            (
                max(claim.start_s, claim.end_s - MAX_LOOK_S)
                for _, contest in self._open
                for claim in contest.claims.values()
                if _can_be_seen(claim) or not claim.confirmed
            ),
            default=inf,
        )

    def take(self, claims: list[Claim]) -> list[Airing]:
        """Claims are weighed in the order in which they became known, however they were batched."""
        airings = []
        claims.sort(key=lambda claim: (claim.known_s, claim.final, -claim.score))
        for claim in claims:
            group = claim.filter if claim.definition.independent else None
            if contest := self._contest_of(claim, group):
                airings += contest.add(claim)
                if contest.is_over:
                    self._open.remove((group, contest))
                    airings += self._decide(contest, group)
        return airings

    def settle(self, key: int, verdict: Verdict | None) -> list[Airing]:
        decision = self._waiting.pop(key, None)
        return decision.airings(verdict, verdict is not None, self._keys) if decision else []

    def _contest_of(self, claim: Claim, group: str | None) -> Contest | None:
        """None for a latecomer to a stretch that has its owner."""
        for _, contest in self._open:
            if claim.key in contest.claims:
                return contest
        meetings = [
            (claim.overlap_s(other), contest)
            for its_group, contest in self._open
            if its_group == group and contest.admits(claim)
            for other in filter(claim.meets, contest.claims.values())
        ]
        if meetings:
            return max(meetings, key=lambda meeting: meeting[0])[1]
        owned_s = sum(claim.overlap_s(old) for its_group, old in self._ended if its_group == group)
        if owned_s > claim.length_s / 2:
            return None
        self._open.append((group, Contest(self._keys)))
        return self._open[-1][1]

    def _decide(self, contest: Contest, group: str | None) -> list[Airing]:
        claims = [
            replace(claim, confirmed=claim.confirmed or self.log.is_extract(claim))
            for claim in contest.claims.values()
        ]
        confirmed = sorted((c for c in claims if c.confirmed), key=lambda claim: -claim.length_s)
        chosen, airings = stretches(confirmed), []
        told: list[list[Airing]] = [[] for _ in chosen]
        for airing in contest.told.values():
            told[max(range(len(chosen)), key=lambda at: chosen[at].overlap_s(airing))].append(
                airing
            )
        for stretch, its_told in zip(chosen, told, strict=True):
            self._ended.append((group, stretch))
            field = finalists(stretch, claims, contest.pairs, self.log)
            decision = Decision(field, list(filter(stretch.meets, confirmed)), its_told)
            if self.has_pictures and all(_can_be_seen(each.claim) for each in decision.field):
                airings += self._ask(decision, contest)
            else:
                airings += decision.airings(None, None, self._keys)
        return airings

    def _ask(self, decision: Decision, contest: Contest) -> list[Airing]:
        """An airing that nobody has been told of is reported now, so that it is recorded."""
        key, claim = next(self._keys), decision.field[0].claim
        subjects = tuple(_subject(each, contest) for each in decision.field)
        start_s = max(claim.start_s, claim.end_s - MAX_LOOK_S)
        self.looks.append(Look(key, start_s, claim.end_s, subjects))
        self._waiting[key] = decision
        if decision.told:
            return []
        decision.told.append(claim.as_airing(key=next(self._keys), final=False))
        return decision.told[:]


def _subject(finalist: Finalist, contest: Contest) -> Subject:
    claim = finalist.claim
    example = claim.definition.example
    assert example.file
    pairs = tuple(
        Pair(time_s, example.in_s + clip_s) for time_s, clip_s in contest.pairs[claim.key]
    )
    return Subject(example.file, pairs, claim.by_sound)


def _can_be_seen(claim: Claim) -> bool:
    return bool(claim.definition.example.file and len(claim.definition.example.frames))


def _is_like(one: Claim, other: Claim) -> bool:
    return is_same_example(one.definition.example, other.definition.example)


def _are_twins(one: Claim, other: Claim) -> bool:
    """Two filters with the very same example do not compete."""
    return one.filter != other.filter and _is_like(one, other)
