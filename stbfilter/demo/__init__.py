"""A head-end and a receiver, together on one machine."""
