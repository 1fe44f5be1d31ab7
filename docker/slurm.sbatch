#!/bin/bash
# sbatch docker/slurm.sbatch rlp train merge-cartpole --actors 8
#SBATCH --job-name=rl-platform
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
# A job that is preempted, or that nears its time limit, saves and goes back into the queue.
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -euo pipefail

if [[ $# -eq 0 ]]; then
    echo "usage: sbatch slurm.sbatch COMMAND [ARGUMENT...]" >&2
    exit 2
fi
# A job keeps its id when it is requeued, so each attempt finds the same folder.
if [[ "$*" =~ (^|/)rlp\ (train|sweep)\ |experiments/[a-z_]+\.py ]]; then
    [[ " $*" == *" --out"* ]] || set -- "$@" --out "${RLP_RESULTS:-$HOME/ray_results}/slurm-$SLURM_JOB_ID"
    set -- "$@" --resume
fi

trap 'scontrol requeue "$SLURM_JOB_ID"' USR1
trap : TERM  # Slurm signals the step too, and this script must outlast its save
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" rlp launch -- "$@" &
step=$!
while kill -0 "$step" 2>/dev/null; do wait "$step" || true; done
wait "$step"
