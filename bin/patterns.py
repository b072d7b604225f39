#!/usr/bin/env python3
"""csgan-patterns, from a checkout."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from csgan_tf.cli.patterns import main

if __name__ == "__main__":
    main()
