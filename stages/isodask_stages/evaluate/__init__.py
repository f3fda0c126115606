"""The evaluate stage: folds that do not leak, a learner that is tuned within them, and its
scores."""
