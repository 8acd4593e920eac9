"""The engine's entry points, and what joins a query to its goal.

`entry` has `select`, `predict` and `review`. `request` makes of a query the rows and models that a goal works
with, and `ranking` does so for `Find`. `identity` hashes rows as they were sent.
"""
