"""Evidence of an airing, to hand to someone else."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
lazy from sqlite3 import Connection

from stbfilter.api.events import selected
from stbfilter.errors import UsageError
lazy from stbfilter.atomic import whole_file
lazy from stbfilter.config.loader import load
lazy from stbfilter.config.receiver import Config
lazy from stbfilter.config.values import parse_duration_s
lazy from stbfilter.media.proof import write_proof
lazy from stbfilter.storage.definitions import stored_channels
lazy from stbfilter.storage.events import Event, get_event
lazy from stbfilter.storage.links import Links
lazy from stbfilter.storage.proofs import proof_order


def proof_clip(config: str | PathLike[str], event: int, target: str | PathLike[str]) -> None:
    """Write the event with this id as an MP4 of that airing alone, with channel and time."""
    with stored_event(config, event) as (settings, db, found):
        languages = {c.name: c.languages for c in [*stored_channels(db), *settings.channels]}
        order = proof_order(db, found)._replace(languages=tuple(languages.get(found.channel, ())))
    with whole_file(Path(target)) as draft:
        write_proof(order, Path(draft.name))


def proof_link(config: str | PathLike[str], event: int, expires: str | float = "30d") -> str:
    """An address at which the running receiver gives that clip, with no login."""
    try:
        life_s = parse_duration_s(expires)
    except ValueError as error:
        raise UsageError(f"the link's life: {error}") from None
    with stored_event(config, event) as (settings, db, found):
        proof_order(db, found)
    return f"{settings.panel.url}{Links(settings.state_dir).make(found, life_s).path}/clip.mp4"


@contextmanager
def stored_event(
    config: str | PathLike[str], event_id: int
) -> Iterator[tuple[Config, Connection, Event]]:
    settings = load(Path(config), Config)
    with selected(settings) as found:
        if not found or not (event := get_event(found[0], event_id)):
            raise UsageError(f"there is no event {event_id}; `stbfilter events` shows the ids")
        yield settings, found[0], event
