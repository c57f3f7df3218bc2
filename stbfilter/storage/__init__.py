"""The database and the recordings."""
