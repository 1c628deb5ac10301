"""ROC curves, AUC inference and early-warning indicators for small samples."""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the public names. Each is imported on first use, so that computing an AUC does
# not import SciPy, pandas or cvxpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
