"""`stbfilter run`: the receiver."""

import gc
import signal
from pathlib import Path

import click

from stbfilter.cli.options import config_file


@click.command("run")
@config_file
def command(path: Path) -> None:
    """Watch the channels, record what matches, and serve the panel.

    SIGHUP reads the configuration again. SIGTERM or Ctrl-C closes the recordings and stops.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])  # an early reload waits its turn
    gc.disable()  # until start-up is over: it makes many objects and almost no garbage
    from stbfilter.config.lineup import load_config
    from stbfilter.service.journal import start_logging

    config = load_config(path)
    start_logging()
    from stbfilter.daemon.service import run

    run(path, config)
