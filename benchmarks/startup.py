"""How long a new process takes to reach its first step: `python -m benchmarks.startup`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

FIRST_STEPS = {
    "AEC environment": "env = ohhell_env.env(); env.reset(); env.last(); env.step(52)",
    "`VectorEnv`": "env = ohhell_env.VectorEnv(256); env.reset(); env.step([52] * 256)",
    "`expert`'s move": (
        "import ohhell_agents; ohhell_agents.load('expert').act(ohhell_env.Game().observe())"
    ),
    "training": (
        "from ohhell_agents.training import Settings, train; "
        "train(Settings(out=sys.argv[1]), on_status=lambda now: now.counts.steps and os._exit(0))"
    ),
}
CACHED_RUNS = 3


def seconds_to_run(code: str, cache: str) -> float:
    """From starting Python to its exit."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", f"import os, sys, ohhell_env; {code}", out],
            env=os.environ | {"NUMBA_CACHE_DIR": cache},
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start


def main() -> None:
    print("| seconds to import and make a first step | first ever | compiled code cached |")
    print("|---|--:|--:|")
    for name, code in FIRST_STEPS.items():
        with tempfile.TemporaryDirectory() as cache:
            first, *cached = (seconds_to_run(code, cache) for _ in range(1 + CACHED_RUNS))
        print(f"| {name} | {first:.1f} | {statistics.median(cached):.2f} |")


if __name__ == "__main__":
    main()
