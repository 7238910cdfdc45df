import os
import signal
import tempfile

# The tests run in two processes, which more threads each would only slow down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Tests run kernels as compiled code, unless they ask otherwise.
os.environ.setdefault("OHHELL_JIT", "compiled")
# `ohhell play` saves every game, and the tests' must not join the user's.
_games = tempfile.TemporaryDirectory()
os.environ["OHHELL_GAMES"] = _games.name
# A job that a shell starts in the background ignores Ctrl-C, and so would the tests' children.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # which `nohup` has them ignore
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
