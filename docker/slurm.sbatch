#!/bin/bash
# sbatch docker/slurm.sbatch rlp train merge-cartpole --actors 8
#SBATCH --job-name=rl-platform
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
# A minute before the limit the run is told to save, and `rlp resume` continues it.
#SBATCH --signal=TERM@60
set -euo pipefail

if [[ $# -eq 0 ]]; then
    echo "usage: sbatch slurm.sbatch COMMAND [ARGUMENT...]" >&2
    exit 2
fi
exec srun --cpus-per-task="$SLURM_CPUS_PER_TASK" rlp launch -- "$@"
