"""A joblib task as a coroutine: it has a thread, but runs only while its caller waits for it."""

import contextvars
import queue
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import sklearn

from ._protocol import Cancelled

# A thread cannot be interrupted. One that is busy in other code for longer than this is left to
# reach the end of that code by itself, as joblib's threads are.
_GRACE = 0.7  # seconds

_local = threading.local()


def current_task() -> "Task | None":
    """The task whose thread this is."""
    return getattr(_local, "task", None)


class Task:
    """Turns pass by `resume` and `suspend`, so the code in tasks keeps its serial behaviour.

    Warning filters are process-wide. Whoever gives up the turn waits inside `catch_warnings`, and
    so has its own filters back with the turn.
    """

    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function
        self.parent = current_task()
        self.done = False
        self.result: Any = None
        self.error: BaseException | None = None
        self._cancelled = self._abandoned = False
        self._thread: threading.Thread | None = None
        self._turn: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._callers_turn: queue.SimpleQueue[None] = queue.SimpleQueue()

    def resume(self) -> None:
        """Run the task until it suspends itself or ends."""
        with warnings.catch_warnings():
            try:
                if self.parent is not None:
                    self.parent._raise_if_cancelled()
                if self._thread is None:
                    self._start()
                else:
                    self._turn.put(None)
                self._wait_for_turn()
            except BaseException:
                # Ctrl-C came to the main thread while the task had the turn.
                self._abandoned = not self.cancel(_GRACE)
                raise

    def suspend(self) -> None:
        """From the task's own thread: give the turn back, until the next `resume`."""
        self._raise_if_cancelled()
        with warnings.catch_warnings():
            self._callers_turn.put(None)
            self._turn.get()
        self._raise_if_cancelled()

    def cancel(self, timeout: float | None = None) -> bool:
        """Unwind the task, and say whether its thread has ended."""
        self._cancelled = True
        if self._thread is None or not self._thread.is_alive():
            return True
        if self._abandoned:
            return False
        with warnings.catch_warnings():
            self._turn.put(None)
            self._thread.join(timeout)
        return not self._thread.is_alive()

    def _start(self) -> None:
        self._thread = threading.Thread(
            target=contextvars.copy_context().run,
            args=(self._run, _thread_settings()),
            name="deepeval-task",
            daemon=True,
        )
        self._thread.start()

    def _run(self, settings: Callable[[ExitStack], None]) -> None:
        _local.task = self
        try:
            with ExitStack() as stack:
                settings(stack)
                self._raise_if_cancelled()
                self.result = self.function()
        except BaseException as error:
            self.error = error
        finally:
            self.done = True
            del self.function  # Its arguments may be large.
            self._callers_turn.put(None)

    def _wait_for_turn(self) -> None:
        while True:
            with suppress(queue.Empty):  # Not every platform interrupts a wait.
                self._callers_turn.get(timeout=0.2)
                break
        if self.done and self._thread is not None:
            self._thread.join()

    def _raise_if_cancelled(self) -> None:
        if self._cancelled:
            raise Cancelled
        if self.parent is not None:
            self.parent._raise_if_cancelled()


def _thread_settings() -> Callable[[ExitStack], None]:
    """Capture what scikit-learn and torch keep per thread, as a function that enters it."""
    config = sklearn.get_config()
    torch = sys.modules.get("torch")  # Whoever has not imported it has set none of its modes.
    if torch is not None:
        inference, grad = torch.is_inference_mode_enabled(), torch.is_grad_enabled()
        casts = {
            device: torch.get_autocast_dtype(device)
            for device in ("cpu", "cuda")
            if torch.is_autocast_enabled(device)
        }

    def enter(stack: ExitStack) -> None:
        stack.enter_context(sklearn.config_context(**config))
        if torch is not None:
            stack.enter_context(torch.inference_mode(inference))
            stack.enter_context(torch.set_grad_enabled(grad))
            for device, dtype in casts.items():
                stack.enter_context(torch.autocast(device, dtype))

    return enter
