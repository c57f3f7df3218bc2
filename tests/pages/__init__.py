"""A package, so that its files share one receiver and one browser."""
