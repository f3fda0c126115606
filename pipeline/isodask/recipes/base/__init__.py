"""What every stage builds on: its record, the sizes in its cost, and sums over its tasks."""
