"""Selection from a pool that lies in partitions on a Dask cluster, and a label for each of its rows.

What belongs here is only how rows are read and moved. Features, checks, scaling, models, fallbacks and
formulas are one machine's, called on a block of rows at a time. Each part imports only those after it:

- `api`: the two calls, their options and their results.
- `given`: the rows, labels and columns that a caller names, read into a pool.
- `selection`: the passes that fit to a sample, gather the rows from which the engine picks, and write.
- `cluster`: one pass as a Dask graph. Workers keep nothing, so any lost task can run again.
- `partitions`: Parquet files, Dask arrays and Dask data frames as blocks of rows.

It may import `engine`, `features`, `strategies` and `common`, and nothing of the client, server or wire.
"""

from querypick.distributed.api import PartitionedPicks, PartitionedPredictions, predict, select
from querypick.distributed.cluster import ClusterLost
from querypick.distributed.partitions.blocks import BadPartition

__all__ = ["BadPartition", "ClusterLost", "PartitionedPicks", "PartitionedPredictions", "predict", "select"]
