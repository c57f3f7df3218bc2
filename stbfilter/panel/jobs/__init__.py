"""What the panel has done in other processes. Each file imports no more than it needs."""
