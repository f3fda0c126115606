"""A job: whether it fits, where it runs, and what it found."""
