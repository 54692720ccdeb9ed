"""Plots and HTML, drawn from plain tables of results."""

import lazy_loader

# The names are listed in __init__.pyi, so that matplotlib is imported only when something is drawn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
