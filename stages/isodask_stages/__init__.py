"""The mathematics of isodask: arrays in, arrays out, a module or a folder for each stage."""
