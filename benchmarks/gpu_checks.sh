#!/usr/bin/env bash
# Everything that needs a real GPU: the tests, compute-sanitizer, the benchmarks and Nsight Compute.
#
#   pip install -e ".[test,cuda12]" && benchmarks/gpu_checks.sh [FOLDER]
#
# Logs go to FOLDER (runs/gpu). Each stage has a time limit, which only a hang should reach.
# A stage that fails, overruns or lacks its tool does not stop the others, but makes the exit status 1.
set -uo pipefail
out=$(realpath -m "${1:-runs/gpu}")
cd "$(dirname "$0")/.." || exit 1
python=${PYTHON:-python}

"$python" -c 'import sys; from feat.backends import diagnose; sys.exit(diagnose().problem)' || exit 1
mkdir -p "$out"
nvidia-smi >"$out/nvidia-smi.log" 2>&1

summary=()
status=0
stage() { # name, seconds, command...
  local name=$1 limit=$2 began=$SECONDS verdict
  shift 2
  timeout --kill-after=5 "$limit" "$@" >"$out/$name.log" 2>&1
  case $? in
    0) verdict=passed ;;
    124) verdict="OUT OF TIME" ;;
    127) verdict="NOT RUN: $1 is not installed" ;;
    *) verdict=FAILED ;;
  esac
  [[ $verdict == passed ]] || { status=1; tail -n 20 "$out/$name.log"; }
  summary+=("$(printf '%-10s %4d s  %s' "$name" $((SECONDS - began)) "$verdict")")
}

tests=("$python" -m pytest -q -m gpu tests/backends)
# Racecheck is slow, so it takes the tests that reach every kernel, barrier and tile shape.
barriers="most_terms or every_number or weights_outputs or true_weights or invalid_program or design_matrix or histograms"
# CuPy and feat handle some errors of the API, such as a full card, which are no faults.
sanitizer=(compute-sanitizer --error-exitcode 1 --report-api-errors no --target-processes application-only)
speed=("$python" -m benchmarks.gpu_speed)

stage tests 400 "${tests[@]}" # also compiles the kernels and the search, for the later stages
stage memcheck 400 "${sanitizer[@]}" --tool memcheck "${tests[@]}" -k "not forked and not whole_fit"
stage racecheck 400 "${sanitizer[@]}" --tool racecheck "${tests[@]}" -k "$barriers"
stage nodes 240 "${speed[@]}" nodes
stage sums 120 "${speed[@]}" sums
stage tuning 120 "${speed[@]}" tuning
stage fit 180 "${speed[@]}" fit
stage rows 900 "${speed[@]}" rows
stage profile 180 ncu --clock-control none --kernel-name 'regex:^(tune|chunks|gather|solve)$' \
  --section SpeedOfLight --section Occupancy --section LaunchStats --section WarpStateStats \
  --section MemoryWorkloadAnalysis "${speed[@]}" profile

cat "$out"/{nodes,sums,tuning,fit,rows}.log
printf '%s\n' "" "${summary[@]}" "The logs are in $out"
exit $status
