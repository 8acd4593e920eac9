"""Labels as the caller has them, and as they travel. `KINDS` has one codec for each kind of call."""

from collections.abc import Mapping

from querypick.client.labels.base import Labels
from querypick.client.labels.classes import ClassLabels
from querypick.client.labels.items import ItemLabels
from querypick.client.labels.tags import TagLabels
from querypick.client.labels.values import ValueLabels
from querypick.common.choices import Kind

KINDS: Mapping[Kind, type[Labels]] = {
    "classification": ClassLabels,
    "regression": ValueLabels,
    "multilabel": TagLabels,
    "items": ItemLabels,
}
