"""A file for each stage of the pipeline, and in `methods` the recipes that combine them.

A stage's file has, in order:
- its tasks, which read their parents from the store, call `isodask_stages`, and return a block;
- the functions that take `run`, and arrange those tasks as steps;
- its cost, and its `Stage` record with its version.
"""
