"""Proof clips, made when they are first asked for."""

import asyncio
import hashlib
from pathlib import Path

from stbfilter.media.proof import ProofOrder, write_proof
from stbfilter.panel.cache import FileCache
from stbfilter.panel.control import Control
from stbfilter.panel.lanes import JobLane

MAX_CACHED_BYTES = 1_000_000_000


class ProofClips:
    """Makes one at a time, in a worker, and keeps the latest."""

    def __init__(self, control: Control) -> None:
        self._cache = FileCache(control.config.cache_dir / "proofs", MAX_CACHED_BYTES)
        self._lane = JobLane(control, at_once=1, limit_s=900)

    async def file(self, order: ProofOrder) -> Path:
        path = self._cache.folder / f"{hashlib.sha256(repr(order).encode()).hexdigest()}.mp4"
        if not await asyncio.to_thread(path.exists):
            # A caller who gives up waiting finds the clip ready at the next try.
            await asyncio.shield(self._make(order, path))
        return path

    async def _make(self, order: ProofOrder, path: Path) -> None:
        async with self._lane.turn():
            if await asyncio.to_thread(path.exists):
                return
            draft = await asyncio.to_thread(self._cache.draft)
            try:
                await self._lane.run_now(write_proof, order, draft)
                await asyncio.to_thread(self._cache.keep, draft, path.name)
            finally:
                await asyncio.to_thread(draft.unlink, missing_ok=True)
