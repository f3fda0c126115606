"""`isodask.assess`, for our own estimators and for those of other libraries."""
