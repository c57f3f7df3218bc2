"""What the tests of the pages share."""

import base64
import io
import shutil
from contextlib import closing
from datetime import datetime
from itertools import count

import numpy as np
from PIL import Image

from stbfilter.storage.database import connect, transaction
from stbfilter.storage.recordings import Recording
from tests.support import footage
from tests.support.panel import free_address

LIVE = "News <img src=x>"
LONG = "Spring sale of garden furniture, national, thirty seconds, version "
LANES = [f"Lane {number:02}" for number in range(14)]
PAST = datetime(2021, 3, 4, 12).timestamp()
PAST_DAY = "from=2021-03-04&to=2021-03-04"
VIDEO = "document.querySelector('video')"
LOGGED = [f"logged {number}" for number in range(9)]
CARD, CARD_S = 3, 0.2
"""The scene that follows the advert, and the moment of it that is an example."""

row_ids = count(1_000_000)  # far from those that the daemon gives


def store(receiver, *rows):
    with closing(connect(receiver.state_dir)) as db, transaction(db):
        for row in rows:
            row.save(db)


def add_tape(receiver, files, channel, start, **fields):
    """A recording of 7 s of the scene OTHER."""
    key = next(row_ids)
    path = shutil.copy(files["tape"], files["tape"].with_name(f"{key}.ts"))
    row = Recording(key, channel, str(path), start, start + 7, path.stat().st_size, **fields)
    store(receiver, row)
    return key


def add_channel(receiver, name, **settings):
    body = {"name": name, "url": free_address(), "enabled": False, **settings}
    return receiver.call("POST", "api/channels", json=body)


def pictures(tab, selector):
    """What the loaded images show, as the browser has them."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter((image) => image.complete && image.naturalWidth).map((image) => {
            const size = {width: image.naturalWidth, height: image.naturalHeight};
            const canvas = Object.assign(document.createElement("canvas"), size);
            canvas.getContext("2d").drawImage(image, 0, 0);
            return canvas.toDataURL("image/jpeg").split(",")[1];
        })"""
    return [base64.b64decode(data) for data in tab.run(script, selector)]


def distance(jpeg, seed, time_s):
    picture = np.asarray(Image.open(io.BytesIO(jpeg)).resize(footage.SIZE), int)
    return np.abs(picture - footage.picture(seed, time_s)).mean()


def shows(jpeg, seed, time_s=0):
    return distance(jpeg, seed, time_s) < 6


def answering(*statuses):
    """A fault that gives these statuses in turn, and then lets requests pass."""
    left = iter(statuses)

    async def fault():
        return next(left, None)

    return fault


def close(tab):
    tab.click("Close")
    tab.count("dialog", 0)
