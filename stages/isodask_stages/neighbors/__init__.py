"""The neighbors stage: each row's nearest, exactly, from cells of rows or from all pairs.

`choice` picks one of two searches, which give the same lists. Both bound distances in float32, with
room for the worst rounding, and measure exactly only the pairs that might be among the k nearest.

- `pruned` sorts the rows' short `sketch`es into `cells` by k-means, and skips most cells.
- `tiles` visits all pairs, where little could be skipped. No bound can tell ties apart, so sparse
  rows that hold whole numbers, or seldom share a column, get their exact distances at once.
"""
