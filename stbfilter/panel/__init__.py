"""The web panel and its JSON API."""
