"""Where the spot lies in a master: after bars, tone, slate and black, before freeze and black.

Everything here counts in ticks, and takes the arrays of `cues`. In doubt it keeps: a stretch goes
only on evidence that a spot would not give.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from stbfilter.media.cues import TICKS_PER_S as SECOND

_SILENT_POWER = 10**-7.0
_BELOW_LOUD = 10**-4.0  # of a file's loud passages: hiss, which is silence too
_TONE_PURITY, _PIP_PURITY = 0.98, 0.8
_PIP, _PIP_PAUSE, _CLICK = 6, 4, 2  # the longest pip, the least pause after it, the longest click

# Shares of the picture.
_CUT = 0.25  # changes at a cut
_CLOCK = 0.2  # the most that a slate's clock and digits change in a second
_FROZEN = 0.002  # coding noise
_NEW_SHOT = 0.7  # changes at a cut, and hardly ever by movement
_MOVING = 0.003  # the least that changes in a second of action
_DIGIT = 0.0004  # the least that a digit or a clock's hand changes
_HAND = 0.05  # the most that a hand or a time code does
_GRAPHIC, _CARD = 0.5, 0.7  # is plain in a slate, and in what is surely an end card

_SLOWED = 0.2  # of the pace of the last second

_GAP = 8  # the least black that parts a leader from a spot; a dip to black is shorter
_LONG_GAP = 15  # no spot pauses this long in silent black
_SOUND_LEAD = 5  # how far sound may start ahead of its picture
_SILENT_SLATE = 4 * SECOND  # no spot with sound opens on so long a silent still
_FREEZE, _SURE_FREEZE = 45, 15  # the least that is not the spot's own, alone and on more evidence
_LONGEST_CARD, _USUAL_CARD = 8 * SECOND, 3 * SECOND
_RING_OUT = 2  # a card outlasts its sound by about this


def programme_sound(sound: np.ndarray) -> np.ndarray:
    """Which ticks hold sound other than line-up tone, pips and the clicks of a clock."""
    audible = _audible(sound)
    heard = audible.copy()
    is_level = np.diff(sound["pitch_hz"], prepend=0) == 0
    for start, end in _runs(audible & is_level & (sound["purity"] > _TONE_PURITY)):
        if end - start >= SECOND - 2:  # its first and last ticks are partly something else
            heard[max(start - 2, 0) : end + 1] = False
    bursts = list(_runs(heard))
    clicks = {start for start, end in bursts if end - start <= _CLICK}
    for start, end in bursts:
        burst = sound[start:end]
        is_pure = np.average(burst["purity"], weights=burst["power"]) > _PIP_PURITY
        is_pip = is_pure and end - start <= _PIP and not audible[end : end + _PIP_PAUSE].any()
        beats = {start + way * SECOND + slip for way in (-1, 1) for slip in (-1, 0, 1)}
        if is_pip or (start in clicks and beats & clicks):
            heard[start:end] = False
    return heard


def spot_start(sight: np.ndarray, sound: np.ndarray) -> int:
    """The first tick after the leader. A still that may be a slate waits for black or bars."""
    heard = programme_sound(sound)
    lined_up, has_sound = _audible(sound) & ~heard, bool(heard.any())
    heard[: _after_spoken_slate(sight, heard)] = False
    first_sound = int(heard.argmax()) if has_sound else len(sight)
    start, follows_bars = 0, False
    for begin, end in _pieces(sight):
        piece, is_next = sight[begin:end], begin == start
        if piece["black"][0]:
            end = max(min(end, first_sound), begin)
            is_leader = end - begin >= _GAP or (is_next and start > 0)
            # Mute stills that are parted by black may be the whole spot.
            is_leader &= is_next or has_sound or not _is_plate(sight[end:])
            follows_bars = False
        elif end > first_sound + _SOUND_LEAD or end == len(sight):
            break
        elif piece["bars"][0]:
            is_leader = follows_bars = end - begin >= _GAP
        elif not (_is_plate(piece) and (has_sound or follows_bars or _may_be_slate(piece))):
            break
        elif has_sound:
            has_pips = bool(lined_up[begin + 2 : end].any())  # the tone before may spill over
            is_long = len(piece) >= _SILENT_SLATE
            is_leader = follows_bars or has_pips or is_long or _counts_seconds(piece)
        else:
            is_long = follows_bars and len(piece) >= _USUAL_CARD
            is_leader = _is_graphic(piece) and (
                is_long or _counts_seconds(piece) or _shows_time(piece)
            )
        if is_leader:
            start = end
    return start


def spot_end(sight: np.ndarray, sound: np.ndarray, has_leader: bool) -> int:
    """The tick after the spot's last. The arrays start where the spot does."""
    heard = np.flatnonzero(programme_sound(sound))
    sound_end = int(heard[-1]) + 1 if len(heard) else 0
    end, least = len(sight), _GAP
    for begin, stop in reversed(list(_pieces(sight))):
        piece = sight[begin:stop]
        if piece["black"][0] or piece["bars"][0]:
            if stop - begin >= least or (has_leader and stop == end):
                end = min(max(begin, sound_end), end)
        elif len(piece) == 1 and sight["black"][begin - 1]:
            continue  # a flash in black is a sync mark
        elif 0 < sound_end <= begin and _is_plate(piece):
            least = _LONG_GAP  # a closing slate, if so much black parts it from the spot
        else:
            break
    return _before_freeze(sight[:end], sound_end, has_leader) if end else len(sight)


def _after_spoken_slate(sight: np.ndarray, heard: np.ndarray) -> int:
    """Someone may read the slate out. Long silent black then parts that from the spot's sound."""
    for begin, end in _pieces(sight):
        piece = sight[begin:end]
        is_gap = piece["black"][0] and not heard[begin : begin + _LONG_GAP].any()
        if is_gap and len(piece) >= _LONG_GAP and heard[:begin].any():
            return begin if heard[:begin].sum() < heard[end:].sum() else 0
        if not (_is_plate(piece) and _is_graphic(piece)):
            break
    return 0


def _before_freeze(sight: np.ndarray, sound_end: int, has_leader: bool) -> int:
    end = len(sight)
    # A slow movement shows only against the picture of a second before.
    drifts = np.flatnonzero(sight["drift"] > _FROZEN)
    steps = np.flatnonzero(sight["step"] > _FROZEN)
    frozen = max([0, *(drifts[-1:] - SECOND + 1), *steps[-1:]])
    cut = max([0, *np.flatnonzero(np.diff(sight["step"], prepend=0) > _CUT / 2)[-1:]])
    is_card = frozen - cut <= 1 or sight["plain"][-1] >= _CARD
    if not (has_leader or sound_end or is_card):
        is_card = _comes_to_rest(sight[: frozen + 1])
    stops_dead = not is_card and sound_end > 0 and abs(sound_end - frozen) <= _SOUND_LEAD
    if end - max(frozen, sound_end) < (_SURE_FREEZE if has_leader or stops_dead else _FREEZE):
        return end
    if not has_leader and sight["held"][frozen:].mean() > 0.5:
        return end  # the file says how long its last picture is shown
    if sound_end > cut + _SOUND_LEAD:
        return int(max(frozen + 1, sound_end + _RING_OUT))
    if not is_card:
        return int(frozen + 1)
    # A silent card, whose own end cannot be told from the freeze.
    if not frozen or (end - frozen <= _LONGEST_CARD and not has_leader):
        return end
    return int(min(max(cut + _USUAL_CARD, frozen + _RING_OUT), end))


def _comes_to_rest(sight: np.ndarray) -> bool:
    """A card's animation slows down, where a freeze stops the action dead."""
    if len(sight) < _LONG_GAP or sight["drift"][-1] < _MOVING:
        return True
    steps = sight["step"][-SECOND:-1]  # the last is only partly movement
    steps = steps[max([0, *np.flatnonzero(steps > _NEW_SHOT) + 1]) :]
    return bool(len(steps) and steps[-1] < _SLOWED * np.median(steps))


def _audible(sound: np.ndarray) -> np.ndarray:
    loud = np.percentile(sound["power"], 95) if len(sound) else 0
    return sound["power"] > max(_SILENT_POWER, loud * _BELOW_LOUD)


def _pieces(sight: np.ndarray) -> Iterator[tuple[int, int]]:
    """Stretches of black, of bars, and of other pictures between cuts."""
    # The sweep of a film leader changes the whole picture, but in the same way every second.
    is_cut = (sight["step"] > _CUT) & (sight["drift"] > _CLOCK)
    is_cut[1:] |= np.diff(sight["black"]) | np.diff(sight["bars"])
    edges = [0, *(np.flatnonzero(is_cut[1:]) + 1).tolist(), len(sight)]
    return pairwise(edges if len(sight) else [])


def _is_plate(piece: np.ndarray) -> bool:
    """Whether the picture stands still, but for a clock or digits."""
    changes = piece["drift"][SECOND:] if len(piece) > SECOND else piece["step"][1:]
    return bool((changes <= _CLOCK).all())


def _is_graphic(piece: np.ndarray) -> bool:
    return bool(np.median(piece["plain"]) > _GRAPHIC)


def _may_be_slate(piece: np.ndarray) -> bool:
    """Unlike a camera's view of a quiet scene."""
    is_frozen = np.median(piece["drift"]) <= _FROZEN
    return bool(is_frozen or _is_graphic(piece) or _counts_seconds(piece))


def _counts_seconds(piece: np.ndarray) -> bool:
    """Whether something jumps once in every second, and at least twice."""
    seconds = (len(piece) - 1) // SECOND
    if seconds < 2:
        return False
    jumps = piece["jump"][1 : 1 + seconds * SECOND].reshape(seconds, SECOND)
    is_beat = jumps > _DIGIT + 2 * np.median(jumps, axis=1, keepdims=True)
    # A beat may slip by a tick, and the one that ends the piece is not in it.
    beats = (is_beat | np.roll(is_beat, 1, axis=1)).sum(0).max()
    return bool(beats >= max(2, seconds - 1) and is_beat.sum() <= 2 * seconds)


def _shows_time(piece: np.ndarray) -> bool:
    """Whether one small thing, such as a time code or a clock's hand, keeps moving for long."""
    if len(piece) < _SILENT_SLATE or np.median(piece["plain"]) < _CARD:
        return False
    return bool(np.median(piece["jump"]) > _DIGIT and piece["drift"][SECOND:].max() < _HAND)


def _runs(mask: np.ndarray) -> Iterator[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
