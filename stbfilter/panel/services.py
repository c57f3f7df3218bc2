"""What the panel's handlers share."""

import asyncio

from aiohttp import web

from stbfilter.panel.aired import AiredPictures
from stbfilter.panel.attempts import Attempts
from stbfilter.panel.control import Control
from stbfilter.panel.database import Database
from stbfilter.panel.example_store import ExampleStore
from stbfilter.panel.feed import Feed
from stbfilter.panel.lanes import Lanes
from stbfilter.panel.pictures import Thumbnails
from stbfilter.panel.proof_clips import ProofClips
from stbfilter.panel.usage import Usage
from stbfilter.storage.credentials import Credentials
from stbfilter.storage.links import Links

MAX_UPLOADS_AT_ONCE = 3


class PanelParts:
    """The parts of one panel."""

    def __init__(self, control: Control) -> None:
        config = control.config
        self.control = control
        self.settings = config.panel
        self.credentials = Credentials(config.state_dir.absolute())
        self.links = Links(config.state_dir.absolute())
        self.proofs = ProofClips(control)
        self.attempts = Attempts()
        self.database = Database(config.state_dir)
        self.lanes = Lanes(control)
        self.pictures = Thumbnails(control, self.lanes.pictures)
        self.examples = ExampleStore(config.state_dir, config.cache_dir)
        self.aired = AiredPictures(control, self.lanes.pictures, self.pictures)
        self.feed = Feed(control, self.database, self.aired)
        self.usage = Usage()
        self.hashing = asyncio.Lock()
        self.uploading = asyncio.Semaphore(MAX_UPLOADS_AT_ONCE)
        self.editing = asyncio.Lock()
        """Held from the check of a name until the daemon has taken the change."""


PARTS = web.AppKey("services", PanelParts)
