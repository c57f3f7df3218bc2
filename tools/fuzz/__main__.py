"""Fuzz one parser with atheris, with numba's bounds checks on.

    python -m tools.fuzz {ts,psi,pes,rtp,metadata,m3u,hls} [--seconds 300]

atheris has no build for Python 3.15, so use an environment of 3.14, made with
`pip install --ignore-requires-python -e '.[fuzz]'`. What the targets import has no `lazy` imports.

The corpus, the checked kernels and any input that fails are kept in build/fuzz.
"""

import argparse
import os
import sys
from pathlib import Path

import atheris

FOLDER = Path(__file__).resolve().parents[2] / "build" / "fuzz"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["ts", "psi", "pes", "rtp", "metadata", "m3u", "hls"])
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    # numba's cache does not record whether checks were on, so they need a cache of their own.
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(FOLDER / "kernels"))
    from tools.fuzz.targets import TARGETS

    _require_bounds_checks()
    target, corpus = TARGETS[options.target], FOLDER / options.target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
        target.run(seed)  # compile before the clock starts
    _instrument_python()
    flags = [f"-max_total_time={options.seconds}", f"-artifact_prefix={corpus}-", "-timeout=60"]
    atheris.Setup(
        [sys.argv[0], str(corpus), "-max_len=12000", *flags], atheris.instrument_func(target.run)
    )
    atheris.Fuzz()


def _require_bounds_checks() -> None:
    import numpy as np

    from stbfilter.ts.packet import pid_at

    try:
        pid_at(np.zeros((2, 188), np.uint8)[:1], 1)
    except IndexError:
        return
    sys.exit("numba's bounds checks are off")


def _instrument_python() -> None:
    """Every function but those that numba compiles, which it could not read afterwards."""
    from inspect import isfunction

    compiled = {"parse_header", "_stamp_at"}  # these serve kernels and Python alike
    for name, module in list(sys.modules.items()):
        if name.startswith(
            ("stbfilter.ts", "stbfilter.engine", "stbfilter.metadata", "stbfilter.net")
        ):
            own = [v for v in vars(module).values() if getattr(v, "__module__", None) == name]
            members = [m for each in own if isinstance(each, type) for m in vars(each).values()]
            for function in filter(isfunction, own + members):
                if function.__module__ == name and function.__name__ not in compiled:
                    atheris.instrument_func(function)


main()
