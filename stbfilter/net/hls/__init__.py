"""Live HLS (RFC 8216), turned into one transport stream."""
