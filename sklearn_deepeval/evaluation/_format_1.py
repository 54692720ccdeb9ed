"""Where pickles of format 1 look for their classes. They name modules that are private or gone."""

import importlib
import sys
from types import ModuleType

# Old module: each class that a pickle may seek there, and the module that defines it.
_OLD_HOMES = {
    "_comparison": {"Comparison": "comparison.result"},
    "_evaluate": {"Evaluation": "result"},
    "_nesting": {"AcceptGroups": "splits.routing"},
    "_sealed": {"SealedTestSet": "sealed"},
    "_searches": {"OneStandardError": "comparison.refit"},
    "diagnosis._bias_variance": {"BiasVariance": "diagnosis.result"},
    "diagnosis._forecast": {"MoreData": "diagnosis.result"},
    "diagnosis._result": {"Diagnosis": "diagnosis.result"},
    "folds": {"Folds": ".splitting.folds"},
    "scoring._estimates": {"Score": "scoring.result"},
    "scoring._intervals": {"Interval": "scoring.result"},
}


def install_old_names() -> None:
    """Call it once the package's own modules have been imported."""
    for old_home, classes in _OLD_HOMES.items():
        path = f"{__package__}.{old_home}"
        module = sys.modules.setdefault(path, ModuleType(path))
        for name, home in classes.items():
            setattr(module, name, getattr(importlib.import_module(f".{home}", __package__), name))
