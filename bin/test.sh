#!/usr/bin/env bash
# Sets up .venv and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

bin/setup.sh test
# Most of the time goes to tracing graphs, which uses one core, so two processes halve it.
exec .venv/bin/python -m pytest --quiet --numprocesses=2 --dist=loadgroup "$@"
