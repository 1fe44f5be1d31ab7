"""Runs as pages, tables and data frames. It reads only data, and runs nothing that they name."""
