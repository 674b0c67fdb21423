#!/usr/bin/env bash
# Everything that needs a real GPU: the tests, compute-sanitizer, the benchmarks and Nsight Compute.
#
#   pip install -e ".[test,cuda12]" && benchmarks/gpu_checks.sh [FOLDER] [STAGE ...]
#
# A STAGE is one of those below, `quick` or `all`, which is the default. `quick` has the most telling ones,
# and ends within eight minutes from a cold start. Logs go to FOLDER (runs/gpu).
# A stage that fails, overruns or lacks its tool does not stop the others, but makes the exit status 1.
set -uo pipefail
python=${PYTHON:-python}
tests=("$python" -m pytest -q -m gpu tests/backends)
speed=("$python" -m benchmarks.gpu_speed)
# CuPy and feat handle some errors of the API, such as a full card, which are no faults.
sanitizer=(compute-sanitizer --error-exitcode 1 --report-api-errors no --target-processes application-only)

quick=(tests nodes sums fit memcheck)
quick_seconds=460
all=("${quick[@]}" racecheck tuning defaults rows profile)

describe() { # sets a stage's time limit in seconds, which only a hang should reach, and its command
  case $1 in
    tests) limit=300 command=("${tests[@]}") ;;
    nodes | sums | tuning | fit | defaults) limit=240 command=("${speed[@]}" "$1") ;;
    rows) limit=900 command=("${speed[@]}" rows) ;;
    memcheck) limit=400 command=("${sanitizer[@]}" --tool memcheck "${tests[@]}" -k "not forked and not whole_fit") ;;
    racecheck) # it is slow, so it takes the tests that reach every kernel, barrier and tile shape
      limit=400 command=("${sanitizer[@]}" --tool racecheck "${tests[@]}" -k
        "most_terms or every_number or weights_outputs or true_weights or invalid_program or sums or histograms") ;;
    profile)
      limit=180 command=(ncu --clock-control none --kernel-name 'regex:^(tune|chunks|gather|solve)$'
        --section SpeedOfLight --section Occupancy --section LaunchStats --section WarpStateStats
        --section MemoryWorkloadAnalysis "${speed[@]}" profile) ;;
    *) return 1 ;;
  esac
}

out=runs/gpu stages=() deadline=100000
for word in "$@"; do
  if [[ $word == quick ]]; then
    stages+=("${quick[@]}") deadline=$quick_seconds
  elif [[ $word == all ]]; then
    stages+=("${all[@]}")
  elif describe "$word"; then
    stages+=("$word")
  elif [[ $word == "$1" ]]; then
    out=$word
  else
    echo "There is no stage named '$word'. The stages are: quick all ${all[*]}" >&2
    exit 2
  fi
done
((${#stages[@]})) || stages=("${all[@]}")
out=$(realpath -m "$out")
cd "$(dirname "$0")/.." || exit 1

"$python" -c 'import sys; from feat.backends import diagnose; sys.exit(diagnose().problem)' || exit 1
mkdir -p "$out"
nvidia-smi >"$out/nvidia-smi.log" 2>&1

summary=()
status=0
for name in "${stages[@]}"; do
  describe "$name"
  began=$SECONDS left=$((deadline - SECONDS))
  timeout --kill-after=5 $((left < 1 ? 1 : left < limit ? left : limit)) "${command[@]}" >"$out/$name.log" 2>&1
  case $? in
    0) verdict=passed ;;
    124) verdict="OUT OF TIME" ;;
    127) verdict="NOT RUN: ${command[0]} is not installed" ;;
    *) verdict=FAILED ;;
  esac
  [[ $verdict == passed ]] || status=1
  echo "== $name"
  tail -n 30 "$out/$name.log"
  summary+=("$(printf '%-10s %4d s  %s' "$name" $((SECONDS - began)) "$verdict")")
done

printf '%s\n' "" "${summary[@]}" "The logs are in $out"
exit $status
