"""Compares a booking sheet with what aired."""
