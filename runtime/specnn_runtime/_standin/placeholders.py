"""Names of torch's that can be imported, subclassed and tested against, but not used."""

from typing import Any, NoReturn


class _NoAttribute(NotImplementedError, AttributeError):
    """Also an AttributeError, so that `hasattr` answers False."""


def _message(name: str) -> str:
    return f"{name} is only a placeholder: specnn is standing in for torch, and does not implement it"


class Placeholder(type):
    """The class of every placeholder. No object is an instance of one."""

    _placeholder_for: str

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(_message(cls._placeholder_for))

    def __getattr__(cls, name: str) -> NoReturn:
        raise _NoAttribute(_message(cls._placeholder_for))

    def __getitem__(cls, parameters: object) -> "Placeholder":
        """Annotations may subscript it."""
        return cls


def placeholder(module: str, name: str) -> Placeholder:
    return Placeholder(name, (), {"__module__": module, "_placeholder_for": f"{module}.{name}"})
