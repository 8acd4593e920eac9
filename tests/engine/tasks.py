"""A request about classes, restated for another kind of label."""

import numpy as np

from querypick.strategies.targets import TARGETS


def as_task(task, with_members=False, **fields):
    """Rows that are alike, or that the model is alike unsure of, stay so."""
    if task == "classification":
        return fields
    names = ("labels", "probabilities", "labeled_probabilities", "member_probabilities")
    labels, given, for_labeled, members = (
        None if (value := fields.pop(name, None)) is None else np.asarray(value) for name in names
    )
    classes = fields.pop("class_count", 0) or _class_count(labels, given, members)
    if fields.get("classifier") not in TARGETS[task].classifiers:
        fields.pop("classifier", None)
    if with_members and members is None and given is not None:  # they differ by more, the less sure the model
        leaning = given[:, None] * np.stack(
            [np.ones(classes), 1.5 ** np.arange(classes), 0.7 ** np.arange(classes)]
        )
        members = leaning / leaning.sum(axis=2, keepdims=True)
    if task == "multilabel":
        tags = None if labels is None else labels[:, None] == np.arange(classes)
        model = dict(zip(names[1:], (given, for_labeled, members), strict=True))
        return fields | model | {"task": task, "labels": tags, "class_count": classes}
    if task == "regression":
        means = np.sqrt(np.arange(classes))
        fields |= {"task": task, "labels": None if labels is None else means[labels]}
        for prefix, probabilities in (("", given), ("labeled_", for_labeled)):
            if probabilities is not None:
                fields[f"{prefix}model_values"] = (probabilities * means).sum(axis=1)
                fields[f"{prefix}model_spread"] = 1.0 - probabilities.max(axis=1)
        if members is not None:
            fields["member_values"] = (members * means).sum(axis=2)
        return fields
    if given is None:
        given = (
            np.tile([0.6, 0.4], (np.shape(fields["unlabeled"])[0], 1)) if members is None else members[:, 0]
        )
    return fields | {"item_probabilities": np.repeat(given, 2, axis=0), "item_counts": np.full(len(given), 2)}


def _class_count(labels, *models):
    widths = [model.shape[-1] for model in models if model is not None]
    return widths[0] if widths else 0 if labels is None else int(labels.max(initial=0)) + 1
