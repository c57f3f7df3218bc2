"""Configuration files and their models."""
