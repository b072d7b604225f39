#!/usr/bin/env bash
# Sets up .venv, trains on the shipped digits and reconstructs held-out ones.
set -euo pipefail
cd "$(dirname "$0")/.."

bin/setup.sh
.venv/bin/csgan-train --run_dir=runs/demo --data=sample --num_measurements=100 --steps=600
.venv/bin/csgan-evaluate --run_dir=runs/demo --baselines=linear
