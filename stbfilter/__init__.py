"""Watch live TV channels for pictures and clips, and record every airing."""
