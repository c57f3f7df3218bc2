"""Clips found by sequence alignment (Yeh and Cheng), for any descriptor."""
