"""Steps of experience: how they are collected, valued and replayed."""
