#!/usr/bin/env bash
# Sets up .venv and recovers a photograph with no training. Then trains on the shipped digits.
set -euo pipefail
cd "$(dirname "$0")/.."

bin/setup.sh
.venv/bin/csgan-evaluate --operator=gaussian --blocks --image_shape=32,32,3 --data=docs/example \
  --baselines=inverse --output=runs/photograph --overwrite
.venv/bin/csgan-train --run_dir=runs/demo --data=sample --num_measurements=100 --steps=600
.venv/bin/csgan-evaluate --run_dir=runs/demo --baselines=linear
