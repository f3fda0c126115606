"""Files of numbers: NumPy, MATLAB, IDX, Zarr, Parquet and images."""
