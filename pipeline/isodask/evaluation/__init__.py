"""Cross-validation: how well a classifier or a regression does after each reduction."""
