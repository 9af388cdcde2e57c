"""Results, and their store."""
