"""Measure every row beside its peer: `python -m tools.bench [NAME...]`, on an idle machine."""

import argparse
from importlib import import_module

from tools.bench.row import CACHE

NAMES = (
    "daemon",
    "pictures",
    "clips",
    "sound",
    "headend",
    "scan",
    "panel",
    "reconcile",
    "repeats",
    "history",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", choices=NAMES, help=", ".join(NAMES))
    names = parser.parse_args().names or NAMES
    CACHE.mkdir(parents=True, exist_ok=True)
    print("| work | ours | peer | theirs | ratio | goal |\n|---|---|---|---|---|---|")
    for name in names:
        print(*import_module(f"tools.bench.{name}").measure(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
