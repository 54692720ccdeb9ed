"""Jobs in, trained weights and histories out."""

from ._batches import Examples
from ._devices import (
    check_device_present,
    parse_device,
    select_inference_device,
)
from ._global_generator import borrow_global_generator
from ._hardware import own_modes, torch_threads, usual_threads
from ._job import Job
from ._numpy_forward import linear_pieces
from ._plan import Plan
from ._predict import load_on_device, predict
from ._state import State, Trained, freeze, frozen_names

__all__ = [
    "Examples",
    "Job",
    "Plan",
    "State",
    "Trained",
    "borrow_global_generator",
    "check_device_present",
    "freeze",
    "frozen_names",
    "linear_pieces",
    "load_on_device",
    "own_modes",
    "parse_device",
    "predict",
    "select_inference_device",
    "torch_threads",
    "usual_threads",
]
