"""Runs the benchmarks of this folder, and prints one table. bench/README.md describes each."""

import argparse
import importlib
import sys
import time
from pathlib import Path

from frame.results import Options, Row, table
from rig import tools


def main() -> int:
    known = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if path.stem != "run")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--windows", type=int, help="windows or repetitions for each figure")
    parser.add_argument("--seconds", type=float, help="the length of one window")
    parser.add_argument("--seed", type=int, default=1, help="for the order of the windows")
    parser.add_argument("--pin", action="store_true", help="keep profilers and load off the target's cores")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the input")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no benchmark is called {', '.join(unknown)}; there are {', '.join(known)}")
    options = Options(arguments.windows, arguments.seconds, arguments.seed, arguments.pin, arguments.scale)

    rows: list[Row] = []
    try:
        for name in arguments.names or known:
            started = time.monotonic()
            for row in importlib.import_module(name).run(options):
                rows.append(row)
                print(f"{name}, {time.monotonic() - started:.0f} s:", *row.cells(), sep="  ", file=sys.stderr)
    except tools.Missing as missing:
        sys.exit(f"bench: {missing}")
    finally:
        if rows:
            print(table(rows))
    return 1 if any(row.verdict() == "missed" for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
