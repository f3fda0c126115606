"""Distances between rows. All are *reduced* distances, as `isodask_stages.metrics` defines."""
