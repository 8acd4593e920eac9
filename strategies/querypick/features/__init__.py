"""Tables, texts and images, turned into the feature matrices that strategies work on.

    `pipeline`: columns/ -> encoders/ -> `assembly` -> one float32 matrix

Labeled and unlabeled rows are read as one table, and every statistic is taken over sorted values. So a row's
features depend neither on which rows are labeled nor on the order of rows or columns, down to the last bit.
The one exception is that a column which only labeled rows fill is ignored.
A table too large to hold is read from a sample. That gives `fitted`, which reads the other rows a block at a
time and writes their features by the sample's `layout`.
It may import `strategies` and `common`, and knows nothing of files, the wire or the engine.
"""

from querypick.features.encoders.hub import ModelError
from querypick.features.encoders.images import ImageModel
from querypick.features.encoders.text import TextModel
from querypick.features.fitted import FittedFeatures
from querypick.features.limits import check_width, estimate_bytes, estimate_width
from querypick.features.pipeline import Featurized, featurize

__all__ = [
    "Featurized",
    "FittedFeatures",
    "ImageModel",
    "ModelError",
    "TextModel",
    "check_width",
    "estimate_bytes",
    "estimate_width",
    "featurize",
]
