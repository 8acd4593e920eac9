"""What fitting the server's classifier adds on a very wide sparse pool.

    python -m benchmarks.speed.hashed_words

Exits with 1 if `logistic` takes more than twice as long as the same call with probabilities supplied.
"""

import sys

from benchmarks.speed.measuring import ours, without_blas_overrides
from benchmarks.speed.workload import hashed_words

MOST_RATIO = 2.0


def main() -> None:
    without_blas_overrides()
    pool = hashed_words().arguments()
    supplied = ours(**pool)
    del pool["probabilities"]
    costs = {name: ours(**pool, classifier=name) for name in ("logistic", "svm", "forest")}
    print("| Model | Time | Ratio | Peak memory |\n|---|---|---|---|")
    for name, cost in {"supplied probabilities": supplied, **costs}.items():
        print(f"| {name} | {cost.time} | {cost.seconds / supplied.seconds:.2f} | {cost.memory} |")
    sys.exit(costs["logistic"].seconds > MOST_RATIO * supplied.seconds)


if __name__ == "__main__":
    main()
