#!/bin/bash
# One search on the GPUs of several nodes. It resumes after pre-emption and after the time limit.
#   sbatch slurm.sh feat.sif config.yaml [more options for feat run]
# Submit it from a folder that all the nodes share.
#SBATCH --job-name=feat
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
set -euo pipefail

image=$1
shift
inside=(apptainer exec --nv --bind "$PWD" "$image")
host=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
port=$((20000 + SLURM_JOB_ID % 10000))
address="tls://$host:$port"

# Whoever can connect to Dask can run code as you, so only the holder of this job's key may.
keys=$(mktemp -d "$PWD/.feat-keys-XXXXXX")
helpers=() # they hold nothing, and a worker that is asked to stop may wait minutes for its scheduler
trap 'kill -KILL "${helpers[@]}" 2>/dev/null || true; rm -rf "$keys"' EXIT
openssl req -x509 -newkey rsa:3072 -nodes -days 30 -subj /CN=feat \
  -keyout "$keys/key.pem" -out "$keys/cert.pem" 2>/dev/null
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE="$keys/cert.pem"
for role in SCHEDULER WORKER CLIENT; do
  export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$keys/cert.pem"
  export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$keys/key.pem"
done
export DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT=120s
no_pages=(--no-dashboard --dashboard-address 127.0.0.1:0)

"${inside[@]}" dask scheduler --protocol tls --host "$host" --port "$port" "${no_pages[@]}" &
helpers+=($!)

# The fit uses the first GPU that it sees. A GPU in exclusive mode admits one process, so that one gets no worker.
first_gpu() {
  local visible=${CUDA_VISIBLE_DEVICES:-0}
  nvidia-smi --id="${visible%%,*}" --query-gpu=uuid --format=csv,noheader 2>/dev/null
}
# shellcheck disable=SC2317 # each task calls it
unless_on_gpu() { [[ -n $1 && $(first_gpu) == "$1" ]] || exec "${@:2}"; }
task="$(declare -f first_gpu unless_on_gpu); unless_on_gpu \"\$@\""
export SLURM_WAIT=0 # the other tasks go on when that one ends
taken=$(first_gpu) || taken=""
tasks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * SLURM_NTASKS_PER_NODE))} # early Slurm 23.02 leaves it unset
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 bash -c "$task" worker "$taken" \
  "${inside[@]}" dask worker "$address" \
  --nthreads "$SLURM_CPUS_PER_TASK" --no-nanny --memory-limit 0 "${no_pages[@]}" &
helpers+=($!)
# With device=cuda, a broken node is an error, not a slow run on the CPU.
"${inside[@]}" feat run --set model.device=cuda "$@" --resume \
  --set "model.cluster=$address" --set "model.islands=$((tasks > 1 ? tasks - 1 : 1))" &
run=$!

# Slurm requeues a pre-empted job itself, after SIGTERM. SIGUSR1 warns of the time limit, where it does not.
out_of_time=false
trap 'kill -TERM "$run" 2>/dev/null || true' TERM
trap 'out_of_time=true; kill -TERM "$run" 2>/dev/null || true' USR1
while kill -0 "$run" 2>/dev/null; do wait "$run" || true; done # a signal cuts a wait short
status=0
wait "$run" || status=$?
if $out_of_time && ((status == 143)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
