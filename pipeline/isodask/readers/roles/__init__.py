"""Which of a file's columns are features, labels and colours."""
