"""Selection from pools that lie in partitions on a Dask cluster.

The work is a few passes over the partitions, each boiled down to a summary of bounded size:

- `survey` counts the rows, gathers the labeled ones and fits the global scaling and the classifier.
- `leaders` (per-row strategies), `usbf` and `batches` then gather the few rows that matter.
- The engine picks from those, as it does from any `Pool`. No formula lives in this package.

Nothing is kept on the workers between passes, so Dask can run any lost task again.
"""

from querypick.distributed.api import select
from querypick.distributed.blocks import BadPartition
from querypick.distributed.cluster import ClusterLost
from querypick.distributed.picks import Picks

__all__ = ["BadPartition", "ClusterLost", "Picks", "select"]
