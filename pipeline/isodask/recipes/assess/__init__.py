"""Whether a map can be trusted: the stages `refits` and `quality`, and their recipe."""
