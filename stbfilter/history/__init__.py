"""What was watched, kept on disk without its video, and searched afterwards."""
