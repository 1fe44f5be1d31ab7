"""Freight-rail routing: the training task, routers, planning tools and pages."""
