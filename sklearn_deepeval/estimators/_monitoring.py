"""scikit-learn's experimental callbacks, such as `ProgressBar` and `ScoringMonitor`."""

import threading
from collections import UserList
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn import config_context, get_config
from sklearn.callback import FitCallback, with_callbacks
from sklearn.utils.metadata_routing import process_routing

from .. import fusion
from ..training import Job, Trained

Attributes = dict[str, Any]
HookArguments = dict[str, dict[str, Any]]  # keyword arguments, by the name of the hook

_HOOKS = _BEGIN, _END = "on_fit_task_begin", "on_fit_task_end"
_one_at_a_time = threading.RLock()  # Epochs end on the threads that train.


def route_to_callbacks(
    estimator: Any,
    method: str,
    X: Any,
    y: Any,
    metadata: dict[str, Any],
    callback_params: dict[str, Any],
) -> HookArguments:
    """Return each hook's arguments for a call of `method`, which is "fit" or "partial_fit".

    `metadata` holds the method's named arguments, and `callback_params` all others.
    """
    metadata = {name: value for name, value in metadata.items() if value is not None}
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, method, **metadata, **callback_params)["callback"]
    elif callback_params:
        raise TypeError(
            f"{method}() got unexpected keyword arguments {sorted(callback_params)}. To pass them "
            "to callbacks, call sklearn.set_config(enable_metadata_routing=True)."
        )
    else:  # scikit-learn picks sample_weight from these.
        routed = dict.fromkeys(_HOOKS, metadata)
    return {hook: {"X": X, "y": y, "metadata": routed[hook]} for hook in _HOOKS}


@with_callbacks
def train_and_report(
    estimator: Any,
    jobs: list[Job],
    attributes_of: Callable[[list[Trained]], Attributes],
    arguments: HookArguments,
) -> Attributes:
    """Train the jobs. A single network's epochs are subtasks, and a callback may end them."""
    n_epochs = jobs[0].plan.max_epochs if len(jobs) == 1 else 0
    context = estimator._init_callback_context(max_subtasks=n_epochs)
    context.call_on_fit_task_begin(estimator=estimator, **arguments[_BEGIN])
    config = get_config()  # It is thread-local.

    def report_epoch(so_far: Callable[[], Trained]) -> bool:
        with _one_at_a_time, config_context(**config):
            epoch = context.subcontext(task_name="epoch")
            epoch.call_on_fit_task_begin(estimator=estimator, **arguments[_BEGIN])
            return epoch.call_on_fit_task_end(
                estimator=estimator,
                reconstruction_attributes=lambda: attributes_of([so_far()]),
                **arguments[_END],
            )

    lists = (x for x in vars(estimator).values() if isinstance(x, UserList) and x)
    if n_epochs and any(isinstance(items[0], FitCallback) for items in lists):
        jobs = [replace(jobs[0], after_epoch=report_epoch)]
    attributes = attributes_of(fusion.train(jobs))
    context.call_on_fit_task_end(
        estimator=estimator, reconstruction_attributes=attributes, **arguments[_END]
    )
    return attributes
