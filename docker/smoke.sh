#!/bin/sh
# Uses the feat on the PATH as a cluster job would: not as root, with a read-only home and installation.
set -eu
fail() { echo "smoke.sh: $1" >&2 && exit 1; }
[ "$(id -u)" != 0 ] || fail "it must not run as root"
[ ! -w "$HOME" ] || fail "the home must be read-only"
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
cd "$TMPDIR"

awk 'BEGIN { print "a,b,y"; for (i = 0; i < 200; i++) { a = rand(); b = rand(); print a "," b "," a * b + rand() / 50 } }' >table.csv
run() {
  feat run table.csv --target y --set model.pop_size=64 --set model.islands=2 "$@" 2>>log || fail "$(cat log)"
}

feat doctor
run --set model.gens=8
run --set model.gens=16 --set model.cluster=local --set model.n_jobs=2 --resume
cat log
grep -q "Resuming at generation 8" log || fail "the second run did not resume"
! grep -q "compiling" log || fail "the code that was compiled ahead was not used"
[ "$(feat predict runs/table table.csv | wc -l)" -eq 201 ] || fail "predict did not give a line for each row"
echo "smoke.sh: passed"
