"""The command-line options that the label-efficiency benchmarks share."""

import argparse
from pathlib import Path


def benchmark_parser(description: str, results: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("results", results),
        help="where curves are kept between runs; delete it to start afresh",
    )
    return parser
