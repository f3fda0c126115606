"""Whether a map can be trusted: its stability, its neighbourhoods, and the data's dimension."""
