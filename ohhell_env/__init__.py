"""Oh Hell as a reinforcement-learning environment. This package never imports torch."""

import lazy_loader
import pettingzoo

# The public names are listed in `__init__.pyi`. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if hasattr(pettingzoo, "register"):  # from PettingZoo 1.27
    pettingzoo.register("aec", "ohhell/OhHell-v0", "ohhell_env.aec:env")
