"""Ray clusters made of the ranks of `mpirun` or `srun`."""
