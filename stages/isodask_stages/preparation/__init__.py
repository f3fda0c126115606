"""The input stage: identical rows merged, missing values filled, and columns scaled."""
