"""Which column of a booking sheet is which."""

import re
from collections.abc import Mapping, Sequence

from stbfilter.errors import UsageError
from stbfilter.reconcile.spellings import plain

_TITLES = {
    "date": "date airdate txdate datum sendedatum fecha data day tag jour dia datetime timestamp",
    "time": "time airtime txtime starttime uhrzeit zeit sendezeit heure hora ora orario tijd "
    "datetime timestamp start slot hour",
    "channel": "channel channelname station sender kanal chaine canal canale cadena zender "
    "network service outlet ch",
    "spot": "spot spotname filter advert ad advertisement commercial creative copy clip motiv "
    "anuncio film material title titel titre version product campaign",
    "zone": "timezone zone tz",
}
"""The likelier titles come first."""
_RANKS = {field: {t: n for n, t in enumerate(text.split())} for field, text in _TITLES.items()}
_FILLER = re.compile(
    r"\(.*\)|\[.*\]|\b(air|airing|tx|transmission|broadcast|booked|booking|scheduled|planned|"
    r"name|title|id|code|of|on|and|at|start|spot|tv|local|utc|gmt|de|diffusion)\b"
)
FIELDS = ("date", "time", "channel", "spot")


def find_columns(header: Sequence[str], given: Mapping[str, str]) -> dict[str, int]:
    """The place of each field that the row names. `given` has the user's own titles."""
    titles = [plain(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", cell)) for cell in header]
    places = {}
    for field, ranks in _RANKS.items():
        if field in given:
            fits = [(0.0, at) for at, c in enumerate(header) if plain(c) == plain(given[field])]
        else:
            fits = sorted(
                (rank, at)
                for at, title in enumerate(titles)
                if (rank := _rank(title, ranks)) is not None
            )
        if fits:
            places[field] = [at for rank, at in fits if rank == fits[0][0]]
    if is_whole(places):
        for field, (first, *others) in places.items():
            if others:
                raise UsageError(
                    f"'{header[first]}' and '{header[others[0]]}' could both be the {field}; "
                    f"rename one, or choose with --column {field}=TITLE"
                )
    return {field: first for field, (first, *_) in places.items()}


def is_whole(places: Mapping[str, object]) -> bool:
    """One column may hold both the date and the time."""
    return {"channel", "spot"} <= places.keys() and bool({"date", "time"} & places.keys())


def _rank(title: str, ranks: Mapping[str, int]) -> float | None:
    """A title that fits as it stands beats one with more words."""
    words = re.sub(r"\(.*\)|\[.*\]", "", title)
    forms = (words, re.sub(r"\b(name|title|id|code)\b", "", words), _FILLER.sub("", title))
    for extra, form in enumerate(forms):
        key = re.sub(r"[^a-z]", "", form)
        if (rank := ranks.get(key, ranks.get(key.removesuffix("s")))) is not None:
            return rank + extra / len(forms)
    return None
