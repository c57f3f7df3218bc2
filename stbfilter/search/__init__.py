"""Copies and shared stretches in a folder of videos."""
