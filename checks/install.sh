#!/usr/bin/env bash
# Installs the last commit into clean environments outside the checkout, from a built wheel and from
# a git URL. In each, the installed commands reconstruct with the shipped weights, and with a run
# that they train on the sample.
#
#   checks/install.sh [wheel] [git]
#
# $PYTHON (default: python3.14) makes the environments. Each downloads TensorFlow.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
(($#)) || set -- wheel git

for route in "$@"; do
  mkdir "$work/$route"
  cd "$work/$route"
  "${PYTHON:-python3.14}" -m venv env
  case $route in
    wheel)
      # From a clone, so that no stray or uncommitted file hides a missing one.
      git clone -q "$checkout" source
      env/bin/pip wheel -q --no-deps --wheel-dir dist ./source
      rm -rf source
      env/bin/pip install -q dist/*.whl
      ;;
    git) env/bin/pip install -q "git+file://$checkout" ;;
    *)
      echo "There is no route $route; use wheel or git." >&2
      exit 2
      ;;
  esac

  for command in env/bin/csgan-*; do
    "$command" --help >/dev/null
  done
  env/bin/csgan-train --run_dir=run --data=sample --steps=20 --stages=1
  env/bin/csgan-measure --run_dir=run --data=sample --split=test --output=y.npy
  env/bin/csgan-reconstruct --run_dir=run --measurements=y.npy --output=images.npy
  env/bin/csgan-evaluate --operator=hadamard_cake --image_shape=32,32,1 --data=sample \
    --num_images=8 --baselines=inverse --output=shipped
  env/bin/python - <<'PYTHON'
import json
import sys
from pathlib import Path

import numpy as np

import csgan_tf

assert csgan_tf.__file__.startswith(sys.prefix), csgan_tf.__file__
images = np.load("images.npy")
assert images.shape == (len(np.load("y.npy")), 28, 28, 1), images.shape
assert 0 <= images.min() < images.max() <= 1
scores = json.loads(Path("shipped/metrics.json").read_text())["reconstruction"]
assert scores["shipped"]["mse"] < scores["inverse"]["mse"] / 1.5, scores
PYTHON
  echo "The install from $route works."
  rm -rf env
done
