#!/usr/bin/env bash
# Trains the shipped weights from scratch, and puts them into this checkout. Resumes if run again.
#
#   bin/pretrain.sh PHOTOS VALIDATION_PHOTOS FOLDER
set -euo pipefail
photos=$1 validation=$2 folder=$3
root=$(dirname "$0")/..
"$root/bin/setup.sh"

leg() {
  "$root/.venv/bin/csgan-train" --run_dir="$folder/$1" --method=pretraining \
    --data="$photos" --validation_data="$validation" "${@:2}"
}

# A shallow network learns the first things as well as a deep one, in half the time.
leg 1 --init_from=scratch --rounds=2 --steps=7000
leg 2 --init_from="$folder/1" --rounds=4 --steps=12000
leg 3 --init_from="$folder/2" --steps=6000 --learning_rate=3e-4 --seed=1
leg 4 --init_from="$folder/3" --steps=7600 --learning_rate=3e-4 --seed=2
cp "$folder/4/best.npz" "$root/csgan_tf/models/shipped.npz"
