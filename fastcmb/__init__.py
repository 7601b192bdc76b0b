"""fastcmb tells marketing and retention teams whom to call.

``__init__.pyi`` lists the public names. They load on first use, so scoring a saved table imports no
learner and no plotting library.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("datasets", "plots", "spark")]
