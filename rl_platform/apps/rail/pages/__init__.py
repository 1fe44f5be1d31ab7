"""A month as an HTML page and its charts."""
