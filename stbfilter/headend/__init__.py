"""The annotator and its service."""
