"""What the head-end embeds: pivot election and the wire format."""
