"""The former names of the daemon's workers."""

from stbfilter.daemon.pool import Pool as Workers
from stbfilter.service.workers import Worker, WorkerDied

__all__ = ["Worker", "WorkerDied", "Workers"]
