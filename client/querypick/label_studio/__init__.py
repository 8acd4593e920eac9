"""Keep a Label Studio project's queue in the order that teaches a model most.

Label Studio serves the task whose prediction has the lowest score. So a round imports the order as a new
model version and then points the project at it. The switch is a single request, and until it is made the
previous order stands. Everything needed to undo it is in the version's name (see `rankings`).

`session`, `api` and `records` speak to Label Studio; `config`, `inputs`, `sources` and `mirror` read a
project, and `kinds` has all that depends on its kind of label;
`planning` asks the service; `job` works toward a goal, whose evidence is in `receipts` and whose result is in
`labels`; `connector`, `polling`, `check`, `review` and `restore` are what the command runs.
It may import the SDK and `common`.
"""
