#!/bin/sh
# Installs feat from a wheel into a new environment, and compiles its CPU code ahead.
# Usage: install.sh FOLDER
set -eu
prefix=$1
source=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv "$prefix"
"$prefix/bin/pip" wheel --quiet --no-cache-dir --no-deps "$source"
wheel=$(echo feat_gpu-*.whl)
python3 -m zipfile --list "$wheel" >contents
for kernel in "$source"/kernels/*.cu "$source"/kernels/*.cuh; do
  grep -q "^feat/kernels/${kernel##*/} " contents || { echo "The wheel lacks $kernel" >&2 && exit 1; }
done
"$prefix/bin/pip" install --quiet --no-cache-dir "${wheel}[cuda12,cluster,parquet]"

# Numba ties compiled code to its source's time stamp, which an image keeps only to the second.
find "$prefix"/lib/python3*/site-packages/feat -name '*.py' -exec touch -t 202001010000 {} +
"$prefix/bin/python" -m compileall -q "$prefix"/lib/python3*/site-packages/feat
FEAT_CACHE_DIR="$prefix/share/feat" "$prefix/bin/python" - <<'PYTHON'
import numpy as np
from feat import FeatRegressor

table = np.random.default_rng(0).normal(size=(200, 4))
y = table[:, 0] * table[:, 1] + table[:, 3]
FeatRegressor(gens=100, pop_size=64, device="cpu", random_state=0).fit(table[:, :3], y)
PYTHON
chmod -R a+rX "$prefix/share/feat"
