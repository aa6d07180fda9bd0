"""Showing results: in the terminal, and as JSON, Markdown and HTML."""
