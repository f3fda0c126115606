"""The stress stage: metric and non-metric MDS. `scaling.py` has the whole recipe."""
