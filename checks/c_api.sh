#!/usr/bin/env bash
# Runs exports from a C program on conda-forge's libtensorflow, and compares them with the library.
#
#   checks/c_api.sh [PREFIX]
#
# Needs a C compiler, and the package's requirements in $PYTHON (default: python3). Unless PREFIX
# holds libtensorflow already, micromamba installs it there, or in a temporary folder.
set -euo pipefail

checks=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=${1:-$work/libtensorflow}

if [[ ! -e $prefix/include/tensorflow/c/c_api.h ]]; then
  micromamba create -q -y -p "$prefix" -c conda-forge libtensorflow
fi
prefix=$(cd "$prefix" && pwd)
"${CC:-cc}" -Wall -Wextra -o "$work/reconstruct" "$checks/reconstruct.c" \
  -I"$prefix/include" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -ltensorflow -ltensorflow_framework
"${PYTHON:-python3}" "$checks/c_api.py" "$work/reconstruct" "$work"
