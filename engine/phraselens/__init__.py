"""Find the words of a sentence that name one thing, by looking at pictures.

`__init__.pyi` lists the public names. Each is imported on first use, which keeps `phraselens --help` quick.
"""

import lazy_loader

from phraselens.defaults import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
