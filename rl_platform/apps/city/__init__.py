"""Simulating, sizing and scheduling the batteries of a district."""
