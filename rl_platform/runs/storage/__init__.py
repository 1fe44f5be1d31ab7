"""Folders of results with one writer, on this machine or in an object store."""
