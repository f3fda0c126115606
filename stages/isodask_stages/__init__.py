"""The mathematics of isodask: arrays in, arrays out, one module per stage."""
