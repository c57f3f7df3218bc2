"""The receiver's engine, run over files."""
