"""What is simulated, and what a good result is. The only importer of the simulators."""
