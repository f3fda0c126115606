"""The steps of each stage, and the methods as recipes over them.

A function that takes `run` arranges steps. The others are the steps' tasks: they read their
parents from the store, call `isodask_stages`, and return a block.
"""
