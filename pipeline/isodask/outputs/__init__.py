"""What is written for the user, and who may read it."""
