"""Outside programs, well and badly behaved: `python programs.py HOW LOG`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

how, log = sys.argv[1], Path(sys.argv[2])
with log.with_suffix(".pids").open("a") as pids:
    print(os.getpid(), file=pids)
    if how in ("stubborn", "exits", "hangs"):  # the child holds our pipes
        print(
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid, file=pids
        )

waiting = []
for line in sys.stdin:
    with log.open("a") as lines:
        lines.write(line)
    waiting.append(json.dumps({"move": json.loads(line)["legal"][0].lower(), "mood": "fine"}))
    if how == "pairs" and len(waiting) < 2:
        continue
    if how not in ("lowest", "pairs", "stubborn"):
        print("noise\n" * 50_000 + "\x1b[31mthe last words", file=sys.stderr, flush=True)
    if how == "exits":
        sys.exit(3)
    if how == "hangs":
        time.sleep(600)
    while how in ("floods", "rambles"):
        print(waiting[0], end="\n" if how == "floods" else "", flush=True)
    wrong = {"nonsense": "hello", "number": '{"move": 1}', "illegal": '{"move": "AS"}'}
    print(wrong.get(how, "\n".join(waiting)), flush=True)
    waiting.clear()
if how == "stubborn":
    time.sleep(600)
