"""Decoding of video and pictures."""
