#!/bin/bash
#SBATCH --job-name=wirefft
#SBATCH --cpus-per-task=2
#SBATCH --requeue
#
# Reprocesses one recording as a Slurm array, a slice for each task. For 16 slices on GPUs:
#
#   sbatch --array=0-15 --gpus=1 slices.sbatch 16 parts/scan.npy scan.vdif --fft 8192
#   wirefft join parts/scan-*.npy.slice -o scan.npy
#
# To run task 3 again, give the same line with --array=3. Any option of `wirefft run` may follow the
# recording. WIREFFT names the program, if it is not on the PATH.
set -euo pipefail

slices=${1:?usage: sbatch --array=0-N slices.sbatch SLICES PARTS/NAME.npy RECORDING [OPTION]...}
output=${2:?}
shift 2
mkdir -p "$(dirname "$output")"
exec "${WIREFFT:-wirefft}" run "$@" --slice "${SLURM_ARRAY_TASK_ID:?}/$slices" --force \
    -o "${output%.*}-$SLURM_ARRAY_TASK_ID.${output##*.}"
