"""Addresses, playlists and sockets."""
