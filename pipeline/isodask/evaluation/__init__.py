"""Cross-validation: how well a classifier does after each reduction."""
