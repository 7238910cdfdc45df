import os

# The tests run in two processes, which more threads each would only slow down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
