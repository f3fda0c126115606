"""The neighbors stage: each row's nearest, by a k-d tree or by tiles of distances."""
