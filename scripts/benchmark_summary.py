"""Print the summary table of a file that `benchmark.py --results` wrote, and draw its picture."""

import argparse
from pathlib import Path

from benchmarks import summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--picture", type=Path, metavar="FILE", help="such as speed.png")
    options = parser.parse_args()
    records = summary.load(options.results)
    print(*summary.table(records), sep="\n")
    if options.picture:
        summary.picture(records).savefig(options.picture, dpi=130)


if __name__ == "__main__":
    main()
