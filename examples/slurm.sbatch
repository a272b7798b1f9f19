#!/bin/bash
# From Fovea's folder, after a build with MPI: sbatch examples/slurm.sbatch DATA OUT
#SBATCH --job-name=fovea
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# SIGTERM two minutes before the limit, so that the ranks write a checkpoint:
#SBATCH --signal=TERM@120
# For GPUs, give each node as many as it has tasks, with --gpus-per-node=4.

# When it is requeued or submitted again, it goes on from OUT's checkpoint.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  build/fovea train --model resnet18 --data "${1:?name the data}" --batch 32 --epochs 90 \
  --augment flip,crop --out "${2:?name a folder for the run}" --resume
status=$?

# 143 says that SIGTERM stopped it, as before the time limit.
if ((status == 143)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
