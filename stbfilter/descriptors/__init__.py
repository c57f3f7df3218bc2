"""Picture preparation and the visual descriptors."""
