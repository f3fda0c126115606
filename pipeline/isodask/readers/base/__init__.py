"""What every reader builds on: files, size limits, cells, and the `Source` that it returns."""
