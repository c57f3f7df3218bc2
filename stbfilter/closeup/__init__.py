"""The close look: an airing's pictures beside an example's, pixel by pixel."""
