"""False alarms of clip filters where nothing aired: `python -m tools.false_alarms`.

Every video of the shared footage is watched for clips of all the other videos, and for clips
of turned and negative footage.
"""

import itertools

import numpy as np

from stbfilter.descriptors.catalog import S_FRAMES_PER_S
from stbfilter.engine.clips import Claimer, Clips
from stbfilter.engine.examples import CLIP_FRAMES_PER_S, ClipFilter
from tools.clip_footage import cut, never_aired, videos


def watch(title: str, filters: list[ClipFilter]) -> None:
    clips = Clips("layout").updated(filters)
    step = CLIP_FRAMES_PER_S // S_FRAMES_PER_S
    clip_hours, alarms = 0.0, []
    for video, (frames, flat) in videos(0).items():
        others = {each.name for each in filters if each.name.split()[0] != video}
        times_s = np.arange(0, len(frames), step) / CLIP_FRAMES_PER_S
        events = Claimer(clips, "", itertools.count(), exhaustive=False)
        airings = events.align(frames[::step, 0], flat[::step], times_s) + events.flush()
        ended = (each for each in airings if each.final and each.confirmed)
        alarms += [(video, each) for each in ended if each.filter in others]
        clip_hours += len(others) * len(frames) / CLIP_FRAMES_PER_S / 3600
    print(f"{len(filters)} {title}: {len(alarms)} false alarms in {clip_hours:.0f} clip-hours")
    for video, alarm in alarms:
        when = f"{alarm.start_s:.1f} to {alarm.end_s:.1f} s"
        print(f"  {alarm.filter} in {video}, {when}, score {alarm.score:.2f}")


if __name__ == "__main__":
    watch("clips of 5 s", [clip for item in videos(0).items() for clip in cut(*item, 5)])
    watch("turned or negative clips of 10 s", never_aired())
