"""Times mrhost and its peers as whole processes, checks that they agree, and prints a table."""

import argparse
import sys
from pathlib import Path

from . import chart, driving, loops, ordinary, per_record, results, serving, table, tiny_files
from .corpus import Corpus
from .rows import ROWS as MAIN_ROWS
from .system import BenchError

ROWS = MAIN_ROWS | per_record.ROWS | ordinary.ROWS
# These rows take their own measurements.
OWN_ROWS = serving.ROWS | driving.ROWS | loops.ROWS | tiny_files.ROWS
NAMES = [*ROWS, *OWN_ROWS]
CHARTED = ["wc", "sort"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="Set MRHOST to time a binary that is already built. "
        "Run under taskset to choose the cores.",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(NAMES)} (default: all)")
    add(
        "--runs",
        type=int,
        default=5,
        metavar="N",
        help="runs of each; slow peers once (default: 5)",
    )
    add("--scale", type=float, default=1, metavar="F", help="shrink the inputs, as with 0.01")
    add("--saved", action="store_true", help="run nothing, and show each row's last result")
    add("--chart", type=Path, metavar="FILE.svg", help=f"draw the last {' and '.join(CHARTED)}")
    args = parser.parse_args()
    if unknown := [name for name in args.rows if name not in NAMES]:
        parser.error(f"no row is named {unknown[0]}")
    if args.runs < 1 or not 0 < args.scale <= 1:
        parser.error("--runs must be at least 1, and --scale above 0 and at most 1")
    return args


def saved(names: list[str], scale: float) -> list[results.Result]:
    paths = [results.place(name, scale) for name in names]
    return [results.load(path) for path in paths if path.exists()]


def run(name: str, corpus: Corpus, runs: int) -> results.Result:
    if name in OWN_ROWS:
        return OWN_ROWS[name](corpus, runs)
    return results.run(ROWS[name](corpus), runs)


def main() -> int:
    args = arguments()
    names = args.rows or NAMES
    for name in [] if args.saved else names:
        path = results.place(name, args.scale)
        # A row that fails must not show its last success.
        path.unlink(missing_ok=True)
        try:
            results.save(run(name, Corpus(args.scale), args.runs), path)
        except BenchError as error:
            print(f"error: {name}: {error}", file=sys.stderr)

    if found := saved(names, args.scale):
        print(table.render(found))
    if args.chart and (charted := saved(CHARTED, args.scale)):
        args.chart.write_text(chart.render(charted))
    wanted = dict.fromkeys(names + (CHARTED if args.chart else []))
    if missing := [name for name in wanted if not results.place(name, args.scale).exists()]:
        print(f"error: no result for {', '.join(missing)}", file=sys.stderr)
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
