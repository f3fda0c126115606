"""A file or a folder for each stage, and in `methods` the recipes that combine them.

A stage has, in order:

- its tasks, which read their parents from the store, call `isodask_stages`, and return a record;
- the functions that take `run`, and arrange those tasks as steps;
- its cost, and its `Stage` record with its version.

`base` and `matrix` are no stages. They hold what several stages share.
"""
