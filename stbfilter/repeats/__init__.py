"""What aired more than once, found with no example: the alignment of many sequences."""
