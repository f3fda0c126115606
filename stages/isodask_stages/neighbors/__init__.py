"""The neighbors stage: each row's nearest, exactly, from cells of rows or from all pairs."""
