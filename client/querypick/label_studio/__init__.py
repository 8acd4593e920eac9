"""Keep a Label Studio project's queue in the order that teaches a model most.

Label Studio serves the task whose prediction has the lowest score. So a round imports the order as a new
model version and then points the project at it. The switch is a single request, and until it is made the
previous order stands. Everything needed to undo it is in the version's name (see `rankings`).
"""
