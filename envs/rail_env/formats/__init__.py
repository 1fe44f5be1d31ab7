"""File formats: each turns bytes into plain data, and back."""
