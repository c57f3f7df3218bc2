"""The Python interface, of which the commands are thin callers. See docs/python.md.

Importing it is quick: each function loads the decoders and kernels that it needs.
"""

from stbfilter.api.annotating import annotate
from stbfilter.api.events import read_events
from stbfilter.api.feedback import Feedback
from stbfilter.api.history import add_to_history, search_history
from stbfilter.api.proving import proof_clip, proof_link
from stbfilter.api.reconciling import reconcile
from stbfilter.api.repeats import RepeatedAiring, find_repeats
from stbfilter.api.scanning import scan
from stbfilter.api.searching import search
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.scan.airing import ScannedAiring

__all__ = [
    "Feedback",
    "RepeatedAiring",
    "ScannedAiring",
    "StbfilterError",
    "UsageError",
    "add_to_history",
    "annotate",
    "find_repeats",
    "proof_clip",
    "proof_link",
    "read_events",
    "reconcile",
    "scan",
    "search",
    "search_history",
]
