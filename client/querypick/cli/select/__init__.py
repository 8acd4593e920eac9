"""`querypick select`: one round on a file, from reading it to the sheet and the report."""
