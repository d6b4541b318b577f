"""Stored draws and what is computed from them, in NumPy alone."""
