"""The store: content-keyed steps, kept as checksummed blocks in Zarr format."""
