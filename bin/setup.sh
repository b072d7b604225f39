#!/usr/bin/env bash
# Installs this checkout into .venv, with the extras named in the first argument.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -x .venv/bin/python ] || "python$(<.python-version)" -m venv .venv
# Most of TensorFlow is never imported, so compiling all of it is wasted time.
.venv/bin/python -m pip install --quiet --no-compile --editable ".${1:+[$1]}"
