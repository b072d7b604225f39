#!/usr/bin/env bash
# Installs this checkout into .venv, with the extras named in the first argument.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -x .venv/bin/python ] || "python$(<.python-version)" -m venv .venv
.venv/bin/python -m pip install --quiet --editable ".${1:+[$1]}"
