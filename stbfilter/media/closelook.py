"""Taking a close look: a few pictures of an airing and of its examples are decoded and compared."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from PIL import Image

from stbfilter.closeup import judge
from stbfilter.closeup.compare import HEIGHT, WELL_FOUND, WIDTH, Comparison, compare, has_detail
from stbfilter.closeup.placing import Place
from stbfilter.engine.airing import Difference
from stbfilter.engine.looks import Look, Subject, Verdict
from stbfilter.errors import StbfilterError
from stbfilter.media.containers import MediaFile, open_media
from stbfilter.media.frames import DECODER_OPTIONS
from stbfilter.media.glimpses import around, glimpses
from stbfilter.media.stills import read_grounds

EDGE_S = 0.3  # of an airing, where its neighbour may show
# A key frame costs little, so one is taken if there is one between these times after the last.
SOONEST_S, LATEST_S = 0.9, 2.05
VERSIONS_PACE = 0.5  # what tells versions apart may be shown only briefly
MOST_MOMENTS = 30
REACH_S, SOUND_REACH_S = 0.17, 0.65  # how far a moment may lie from where the alignment puts it
STILL_REACH_S = 0.09
SURELY_FOUND = 0.995  # a round logo fits even its mirror image well
CUT_S = 0.3
MOST_SEARCHES = 4  # that fail in a row

Screens = list[tuple[float, np.ndarray]]


def look_closely(look: Look, stream: bytes, first_s: float) -> Verdict | None:
    """At a transport stream whose first picture has the time `first_s`. None if that fails."""
    with (
        suppress(av.FFmpegError, StbfilterError),
        av.open(io.BytesIO(stream), "r", "mpegts", DECODER_OPTIONS) as container,
    ):
        video = next((each for each in container.streams.video if each.codec_context), None)
        return _look(look, MediaFile(container, video, None), first_s)
    return None


def look_in_file(look: Look, path: Path) -> Verdict | None:
    """The same, at a video file."""
    with suppress(av.FFmpegError, StbfilterError), open_media(path) as media:
        return _look(look, media, 0.0)
    return None


def _look(look: Look, media: MediaFile, first_s: float) -> Verdict | None:
    if media.video is None:
        return None
    is_still = not look.subjects[0].pairs
    if is_still:
        span_s = look.start_s - first_s - STILL_REACH_S, look.end_s - first_s + STILL_REACH_S
        pictures = glimpses(media, *span_s, lambda time_s, is_key: True)
    else:
        pictures = _moments(look, media, first_s)
    screens = [(first_s + time_s, picture) for time_s, picture in pictures]
    if not screens:
        return None
    return (_of_still if is_still else _of_clips)(look, screens)


def _moments(look: Look, media: MediaFile, first_s: float) -> Iterator[tuple[float, np.ndarray]]:
    """Pictures spread over an airing. One is from its very end, where the small print is."""
    edge_s = SOUND_REACH_S if look.subjects[0].by_sound else EDGE_S
    start_s, end_s = look.start_s + edge_s - first_s, look.end_s - edge_s - first_s
    pace = VERSIONS_PACE if len(look.subjects) > 1 else 1.0
    pace = max(pace, (end_s - start_s) / MOST_MOMENTS / SOONEST_S)
    taken_s = start_s - SOONEST_S * pace

    def wish(time_s: float, is_key: bool) -> bool:
        nonlocal taken_s
        is_last = taken_s < end_s - 2 * EDGE_S and time_s > end_s - EDGE_S
        is_wanted = is_last or time_s - taken_s >= pace * (SOONEST_S if is_key else LATEST_S)
        taken_s = time_s if is_wanted else taken_s
        return is_wanted

    return glimpses(media, start_s, end_s, wish)


def _of_still(look: Look, screens: Screens) -> Verdict:
    """A graphic may move, so it is enough that one of the pictures is the example."""
    places = []
    for ground in read_grounds(look.subjects[0].file):
        grey = Image.fromarray(ground.rgb).convert("L")
        if not judge.is_graphic(np.asarray(grey)):
            return Verdict()
        example = np.asarray(grey.resize((WIDTH, HEIGHT)))
        for _, screen in sorted(screens, key=lambda each: abs(each[0] - look.start_s)):
            if not (
                place := judge.other_artwork(compare(screen, [example], Place(), SURELY_FOUND))
            ):
                return Verdict()
            places.append(place)
    return Verdict(0, Difference(look.start_s, 0.0, *places[0]))


def _of_clips(look: Look, screens: Screens) -> Verdict | None:
    subjects: list[list[Comparison | None]] = []
    for subject in look.subjects:
        # The first example shows where on the screen to expect the others.
        subjects.append(list(_comparisons(subject, screens, subjects[0] if subjects else None)))
    best = judge.likest(subjects)
    subject, moments = look.subjects[best], subjects[best]
    change = judge.changed_place(moments) or _other_pictures(subject, moments, screens)
    if change is None:
        return Verdict(best) if any(moments) else None
    time_s = screens[change[0]][0]
    return Verdict(best, Difference(time_s, _file_s(subject, time_s) or 0.0, *change[1]))


def _comparisons(
    subject: Subject, screens: Screens, guide: judge.Moments | None
) -> Iterator[Comparison | None]:
    files_s = [_file_s(subject, time_s) for time_s, _ in screens]
    moments_s = [file_s for file_s in files_s if file_s is not None]
    place, failures = Place(), 0
    with open_media(subject.file) as media:
        windows = around(media, moments_s, SOUND_REACH_S if subject.by_sound else REACH_S)
        for at, (_, screen) in enumerate(screens):
            frames = [] if files_s[at] is None else [frame for _, frame in next(windows)]
            found, guided = None, guide and guide[at]
            if frames and has_detail(frames[len(frames) // 2]):
                enough = -1 if guided or failures >= MOST_SEARCHES else WELL_FOUND
                found = compare(screen, frames, guided.place if guided else place, enough)
                failures = 0 if found and found.fit >= WELL_FOUND else failures + 1
                place = found.place if found else place
            yield found


def _other_pictures(
    subject: Subject, moments: judge.Moments, screens: Screens
) -> tuple[int, judge.Box] | None:
    """Where only the sound matched, the pictures may be other ones, throughout or at the end."""
    unseen = [
        at for at, (_, screen) in enumerate(screens) if not moments[at] and has_detail(screen)
    ]
    is_ending = unseen[-2:] == [len(screens) - 2, len(screens) - 1]
    return (unseen[-1], (0, 0, 1, 1)) if subject.by_sound and is_ending else None


def _file_s(subject: Subject, time_s: float) -> float | None:
    """Where in the example's file a moment of the air is. None next to a cut."""
    times_s, offsets_s = np.array([(pair.time_s, pair.offset_s) for pair in subject.pairs]).T
    after = int(times_s.searchsorted(time_s))
    if np.ptp(offsets_s[max(after - 1, 0) : after + 1]) > CUT_S:
        return None
    return time_s + float(np.interp(time_s, times_s, offsets_s))
