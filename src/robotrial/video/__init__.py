"""MP4 encoding."""
