"""The named states of a channel, each with its cause and remedy."""

from typing import NamedTuple


class Condition(NamedTuple):
    """A state as users see it, with why it is so and what to do."""

    state: str
    cause: str = ""
    remedy: str = ""

    @property
    def watched(self) -> bool:
        return self in (WATCHING, ANALYSING, SKIMMING)

    def __str__(self) -> str:
        details = "; ".join(filter(None, (self.cause, self.remedy)))
        return f"{self.state}: {details}" if details else self.state


WATCHING = Condition("watching")
ANALYSING = Condition("analysing locally")
SKIMMING = Condition(
    "skimming",
    "the CPU budget has no room to decode all of it, so a picture filter may miss a brief showing",
    "clips and sounds need nothing more; for pictures, raise analysis_cores",
)
STARTING = Condition("starting")
DISABLED = Condition("disabled")

NOT_A_STREAM = Condition(
    "no signal",
    "data arrives, but it is not an MPEG transport stream",
    "check the address and port; RTP must carry a transport stream, not bare video",
)
SCRAMBLED = Condition(
    "scrambled", "the video is encrypted", "take the channel from a point after its descrambler"
)
NO_VIDEO = Condition(
    "no video",
    "the programme's pictures, or a radio programme's sound, do not arrive",
    "it may be off the air; otherwise check the 'program' setting",
)
UNDECODABLE = Condition(
    "no video",
    "the pictures cannot be decoded",
    "check the channel's error counters and its source",
)
UNSUPPORTED = Condition(
    "no video", "the video is not MPEG-2, H.264 or HEVC", "convert it to one of those"
)
OVER_BUDGET = Condition(
    "overloaded",
    "it has no metadata, and the CPU budget for decoding is used up",
    "raise analysis_cores, watch fewer plain channels, or annotate it with stbfilter-headend",
)
NO_BUDGET = Condition(
    "overloaded",
    "it has no metadata, and analysis_cores is 0",
    "raise analysis_cores, or annotate it with stbfilter-headend",
)
BEHIND = Condition(
    "overloaded",
    "it has no metadata, and decoding cannot keep up",
    "free some CPU, or annotate it with stbfilter-headend",
)
DECODER_DIED = Condition(
    "failed", "its decoder crashed or hung", "it is restarted; if this goes on, check the source"
)
BROKEN = Condition(
    "failed", "an internal error stopped it", "it is restarted; please report the error in the log"
)


def silent(explanation: str, is_protected: bool) -> Condition:
    """From an explanation in the form "cause; remedy"."""
    cause, _, remedy = explanation.partition("; ")
    return Condition("scrambled" if is_protected else "no signal", cause, remedy)


def no_programme(wanted: int | None, present: list[int]) -> Condition:
    if wanted is None or not present:
        return Condition("no video", "the stream holds no programme", "check its source")
    numbers = ", ".join(map(str, sorted(present)[:30]))
    return Condition(
        "no video", f"the stream has no programme {wanted}", f"set 'program' to one of {numbers}"
    )
