"""What each thread has switched on: gradient recording, inference mode, autocast and a tracer."""

import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import NumpyDtype

_Function = TypeVar("_Function", bound=Callable[..., Any])

# NumPy keeps its floating-point warnings in a context variable. Running in a copy of a context that has
# them off costs a tenth of np.errstate.
_silenced = contextvars.Context()
_silenced.run(np.seterr, all="ignore")
quiet = _silenced.copy


class Tracer(Protocol):
    """Listens to everything that one thread does with tensors."""

    # Whether the model has asked if it is being traced.
    was_noticed: bool
    # Why the trace cannot be used. It is kept, in case the model catches it.
    refusal: RuntimeError | None

    def record(
        self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any, result: Any
    ) -> None:
        """Hear of a finished dispatch. `settings` lacks the ones that dispatch supplies."""

    def will_write(self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any) -> None:
        """Hear that a dispatch is about to overwrite `into` or the inputs that `op` mutates, or to draw."""

    def read_out(self, tensor: Any, how: str) -> None:
        """Hear that `tensor`'s values are about to reach Python through `how`; raise to refuse."""


class _State(threading.local):
    def __init__(self) -> None:
        self.grad_enabled = True
        self.inference = False
        self.autocast: NumpyDtype | None = None
        self.tracer: Tracer | None = None
        # The modes to go back to. Kept here so that one context object may be nested and shared by threads.
        self.outer: list[tuple[bool, bool]] = []


state = _State()


@contextlib.contextmanager
def tracing(tracer: Tracer | None) -> Iterator[None]:
    """Let `tracer` listen to this thread; None silences the present one."""
    outer, state.tracer = state.tracer, tracer
    try:
        yield
    finally:
        state.tracer = outer


def is_grad_enabled() -> bool:
    """Return whether this thread records operations for backward."""
    return state.grad_enabled


def is_inference_mode_enabled() -> bool:
    """Return whether this thread is inside `inference_mode`."""
    return state.inference


class _Mode:
    """A context manager that also decorates functions and generators."""

    def _switch(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> None:
        try:
            state.outer.append((state.grad_enabled, state.inference))
            self._switch()
        except BaseException:  # Ctrl-C
            state.grad_enabled, state.inference = state.outer.pop()
            raise

    def __exit__(self, *exception: object) -> None:
        # No call, since Ctrl-C can strike after one.
        state.grad_enabled, state.inference = state.outer[-1]
        del state.outer[-1]

    def _run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        before, depth = (state.grad_enabled, state.inference), len(state.outer)
        try:
            with self:
                return function(*args, **kwargs)
        except KeyboardInterrupt:  # It may have struck as `__exit__` began.
            state.grad_enabled, state.inference = before
            del state.outer[depth:]
            raise

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            return self._run(function, *args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while its consumer does.
            generator = function(*args, **kwargs)
            resume, message = generator.send, None
            while True:
                try:
                    value = self._run(resume, message)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, message = generator.send, (yield value)
                except BaseException as error:
                    resume, message = generator.throw, error

        wrapper = iterate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


class _BareDecorator(_Mode):
    """A mode that may also decorate without being called first, as in `@no_grad`."""

    def __new__(cls, mode: Any = None) -> Any:
        return cls()(mode) if callable(mode) else super().__new__(cls)


class no_grad(_BareDecorator):
    """Record nothing for backward on this thread."""

    def __init__(self) -> None:
        pass

    def _switch(self) -> None:
        state.grad_enabled = False


class enable_grad(_BareDecorator):
    """Record operations for backward on this thread, even inside `no_grad`."""

    def __init__(self) -> None:
        pass

    def _switch(self) -> None:
        state.grad_enabled = True


class inference_mode(_BareDecorator):
    """Record nothing for backward on this thread. Tensors made inside are ordinary tensors."""

    def __init__(self, mode: bool = True) -> None:
        self.mode = mode

    def _switch(self) -> None:
        state.grad_enabled, state.inference = not self.mode, self.mode


class set_grad_enabled(_Mode):
    """Switch recording on or off for this thread: at once, or for a block or a function."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled: mode must be a bool, got {type(mode).__name__}")
        self.mode = mode
        self._before: bool | None = state.grad_enabled
        self._switch()

    def _switch(self) -> None:
        state.grad_enabled = self.mode

    def _undo_construction(self) -> None:
        if self._before is not None:
            state.grad_enabled, self._before = self._before, None

    def __enter__(self) -> None:
        self._undo_construction()
        super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        self._undo_construction()
        return super().__call__(function)
