"""The mathematics of choosing rows. It imports only `common` of ours, and its imports run down this list:

- `registry`: every strategy, by name.
- `methods`: the strategies, one module or package for each paper or family.
- `base`: a `Strategy` is a frozen set of parameters with one method, `select(pool, batch_size, run)`.
- `pool`: one request's rows, and what strategies share about them, computed once and on demand.
- `targets`: the kinds of label, each with its checks, its model, its doubt and its errors.
- `models`: the classifiers, regressors and kernel models that the server fits.
- `space`: scaling, copies, the order of rows, and outliers.
- `run`: the seed, threads, cancellation and progress. `machine` says how many cores there are.
- `numerics`: blockwise distances, and the greedy drivers, which alone break ties.
"""

from querypick.strategies.base import Selection, Strategy
from querypick.strategies.registry import STRATEGIES, make_strategy
from querypick.strategies.run import Run

__all__ = ["STRATEGIES", "Run", "Selection", "Strategy", "make_strategy"]
