"""One learner against loaded opponents, as Gymnasium environments."""

import lazy_loader

# The public names are listed in `__init__.pyi`. Each is imported when it is first used.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("for_sb3")  # it needs an extra, which `import *` and `help` must not
__dir__ = __all__.copy
