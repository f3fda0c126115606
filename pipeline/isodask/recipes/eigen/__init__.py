"""The eigen stage, for each family of methods."""
