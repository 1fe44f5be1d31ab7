"""What every layer needs: errors, seeds, spaces, progress and the import of users' code."""
