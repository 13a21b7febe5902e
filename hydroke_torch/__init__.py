"""Has a neural network really learned a river's physics?

Names are imported on first use, so that reading a file does not wait for torch. __init__.pyi lists them.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
