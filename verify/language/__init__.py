"""The statement language: from text to a checked `Statement`, and back."""
