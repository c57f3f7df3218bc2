"""A channel's state: packets and a time in, events and bytes to record out."""
