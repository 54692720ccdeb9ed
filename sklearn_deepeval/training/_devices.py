"""Selecting a device, and the state of the process while work runs on a CUDA device."""

import threading
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from ..runtime import SharedContext

# A capture takes over torch's global CUDA generator, so it excludes other captures and draws.
capture_lock = threading.RLock()
# cuBLAS keeps a workspace for each stream that it has seen, so streams are reused.
_idle_streams: dict[str, list[torch.cuda.Stream]] = defaultdict(list)


def parse_device(device: str | torch.device) -> str:
    """Return the name of `device`. The process that trains checks that it is present."""
    try:
        return "cpu" if device == "auto" else str(torch.device(device))
    except RuntimeError as error:
        raise ValueError(
            f"device={device!r} is not a device. Pass 'auto', 'cpu' or a name such as 'cuda:0'."
        ) from error


def select_inference_device(device: str | torch.device) -> str:
    """Return the requested GPU if it is present, and otherwise the CPU."""
    name = parse_device(device)
    return name if is_cuda(name) and _is_present(name) else "cpu"


def is_cuda(device: str) -> bool:
    return device.startswith("cuda")


def check_device_present(device: str) -> None:
    if not _is_present(device):
        raise ValueError(
            f"device={device!r}, but torch finds {_count_devices(device)} such devices. Pass "
            "device='cpu'."
        )


def _is_present(device: str) -> bool:
    return torch.device(device).type == "cpu" or (
        (torch.device(device).index or 0) < _count_devices(device)
    )


def _count_devices(device: str) -> int:
    present = torch.accelerator.current_accelerator(check_available=True)
    is_same_type = present is not None and present.type == torch.device(device).type
    return torch.accelerator.device_count() if is_same_type else 0


def move_module[Module: nn.Module](module: Module, device: str) -> Module:
    """Move `module` in place, with the tensors that its layers hold as plain attributes."""
    for layer in module.to(device).modules():
        for name, value in vars(layer).items():
            if isinstance(value, Tensor):
                vars(layer)[name] = value.to(device)
    return module


@contextmanager
def _configure_cuda() -> Iterator[None]:
    """Make convolutions deterministic and float32 exact, and afterwards release cached memory."""
    cudnn: Any = torch.backends.cudnn
    settings: list[Any] = [(cudnn, "deterministic", True), (cudnn, "benchmark", False)]
    settings += [(operator, "fp32_precision", "ieee") for operator in (cudnn.conv, cudnn.rnn)]
    with ExitStack() as stack:
        stack.callback(torch.cuda.empty_cache)
        for owner, name, value in settings:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


_cuda_configuration = SharedContext(_configure_cuda)


@contextmanager
def use_device(device: str) -> Iterator[None]:
    """On a CUDA device, run the block on a stream that no other thread uses in the meantime."""
    if not is_cuda(device):
        yield
        return
    with _cuda_configuration, torch.cuda.device(device):
        idle = _idle_streams[f"cuda:{torch.cuda.current_device()}"]
        stream = None
        with suppress(IndexError):
            stream = idle.pop()
        stream = stream or torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        try:
            no_casts = torch.autocast("cuda", enabled=False, cache_enabled=False)
            with torch.cuda.stream(stream), no_casts:
                yield
        except torch.OutOfMemoryError as error:
            traceback.clear_frames(error.__traceback__)  # Their variables hold device memory.
            raise torch.OutOfMemoryError(
                f"Device {device!r} ran out of memory. Pass a smaller batch_size, image_size or "
                f"network, end other processes on the device, or pass device='cpu'. {error}"
            ) from None
        finally:
            idle.append(stream)
