"""The `querypick` command."""
