"""What a stream or a video file holds."""
