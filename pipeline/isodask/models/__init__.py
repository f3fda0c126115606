"""A fitted model: placing new rows with it, and saving and loading it."""
