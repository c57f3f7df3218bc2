"""Importing this makes a process fit to be the parent of the daemon's workers."""

import contextlib
import os
import resource

import numpy as np

import stbfilter.daemon.jobs
import stbfilter.media.closelook  # noqa: F401
from stbfilter.closeup.placing import Place, texture_at
from stbfilter.descriptors.catalog import PICTURE_HEIGHT, PICTURE_WIDTH, Picture
from stbfilter.media.examples import picture_views
from stbfilter.service.workers import MAX_MEMORY_BYTES

NICENESS = 10


def _prepare() -> None:
    with contextlib.suppress(PermissionError):  # a service's system call filter may forbid these
        os.nice(NICENESS)
    with contextlib.suppress(PermissionError, ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    noise = np.random.default_rng(0).integers(0, 256, (PICTURE_HEIGHT, PICTURE_WIDTH, 3), np.uint8)
    picture_views(Picture(noise, 16 / 9))  # loads the kernels, for all workers to share
    texture_at(noise[..., 0], Place())


_prepare()
