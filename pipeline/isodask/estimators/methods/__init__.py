"""A class for each method. Its fields are the options of the method's record."""
