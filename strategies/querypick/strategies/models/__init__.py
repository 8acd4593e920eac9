"""The models that the server fits. They take arrays, and may import `space`, `run` and `numerics`.

- `classifiers` has those that learn from the labeled rows alone. A new one is a module with a fit function,
  an entry in `FITS`, a name in `common.choices` and a value of the proto's `Classifier`.
- `ensemble` is the default, `auto`. A new model for it is a `Member`.
- `regressor` is its like for numbers, with `warping`, `metric` and `intervals`.
- `retrieval` ranks rows for `Find`, and `label_noise` judges labels for `review`.
- `kernel` has the models that some papers bring with them.

Pretrained models for texts and images are not here, but in `features.encoders`.
"""
