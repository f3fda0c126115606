"""Runs steps: their keys, their Dask tasks, their budget and their progress."""
