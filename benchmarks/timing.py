"""Clocks for the benchmarks. Imports no framework, so the peers' environment can use it too."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"


def seconds(action: Callable[[], object], budget: float = 2.0) -> float:
    """The median time of a call, after one that warms up unless that alone outlasts `budget`."""
    times: list[float] = []
    while sum(times) < budget or (len(times) == 1 and times[0] < 4 * budget):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)


def core_seconds(action: Callable[[], object]) -> float:
    """The processor time of one call, over all threads. The caller has warmed it up."""
    start = time.process_time()
    action()
    return time.process_time() - start


def run_command(name: str, *arguments: str, **flags: object) -> dict[str, float]:
    """Runs one of the package's commands to its end."""
    words = [*arguments, *(f"--{flag}={value}" for flag, value in flags.items())]
    return run_program(ROOT / "bin" / f"{name}.py", *words)


def run_program(path: Path, *arguments: str | Path) -> dict[str, float]:
    """The time and peak memory of a Python program, from start to end."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, path, *arguments], stdout=2)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{path.stem} failed.")
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "core_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss / 2**20, 2),
    }


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
