"""How often each goal's promise is broken, in jobs that are built to break it.

    python -m benchmarks.goals.promise [--jobs 56] [--only complete-regression ...]

At a confidence of 95%, at most 5% of the jobs may ever report a bound that does not hold.
"""

import argparse
from dataclasses import astuple

import numpy as np

from benchmarks.goals.jobs import SUITES, play
from benchmarks.markdown import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=56, help="for each goal and case")
    parser.add_argument("--only", choices=SUITES, nargs="+", default=SUITES, metavar="SUITE")
    options = parser.parse_args()
    for name in options.only:
        goal, task, cases = SUITES[name]
        first = options.jobs * np.arange(len(cases))
        endings = {
            title: np.array(
                [astuple(play(goal, case, int(at) + seed, task)) for seed in range(options.jobs)], float
            )
            for at, (title, case) in zip(first, cases.items(), strict=True)
        }
        endings["All"] = np.concatenate(list(endings.values()))
        print_table(
            name,
            ["Case", "Jobs", "Done", "Done, but not met", "Any bound wrong", "Rows labeled"],
            (
                [title, len(ends), *(f"{share:.1%}" for share in ends.mean(axis=0))]
                for title, ends in endings.items()
            ),
        )


if __name__ == "__main__":
    main()
