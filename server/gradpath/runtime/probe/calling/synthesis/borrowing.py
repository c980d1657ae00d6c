"""Learning a layer's arguments from a model that uses it, and writing them down as expressions."""

from __future__ import annotations

import ast
import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ...patches import Original, Patches
from .configs import CONFIG, spell_config

_MOST_USERS = 4
_MOST_FACTORIES = 2
_FETCHES = ("from_pretrained", "hub", "load")
_LONGEST_LIST = 16
_MASKED = 1e4
"""A mask that is added to scores holds such values."""


class _Called(BaseException):
    """The arguments are known, and the rest of the model need not run."""


class _Unspeakable(Exception):
    pass


def users_of(name: str, tree: ast.Module, namespace: Mapping[str, Any]) -> list[str]:
    """The models of the file whose code leads to the name, the nearest first, and then the functions that make one."""
    mentions = {
        node.name: {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} | {node.name}
        for node in tree.body
        if isinstance(node, (ast.ClassDef, ast.FunctionDef))
    }
    found = [name]
    for each in found:
        found += [user for user, names in mentions.items() if each in names and user not in found]
    classes = {node.name for node in tree.body if isinstance(node, ast.ClassDef) and _defines_forward(node)}
    functions = {n.name for n in tree.body if isinstance(n, ast.FunctionDef) and _makes_a_model(n, namespace)}
    models, factories = ([each for each in found[1:] if each in kind] for kind in (classes, functions))
    return [each for each in models[:_MOST_USERS] + factories[:_MOST_FACTORIES] if each in namespace]


def path_to(kind: type, model: object) -> tuple[str, object] | None:
    """The first instance of the class in a model, and what to write after the model's expression to get it."""
    for name, layer in model.named_modules() if isinstance(model, torch.nn.Module) else ():
        if type(layer) is kind:
            is_plain = all(each.isidentifier() for each in name.split("."))
            return name and (f".{name}" if is_plain else f".get_submodule({name!r})"), layer
    return None


def _makes_a_model(node: ast.FunctionDef, namespace: Mapping[str, Any]) -> bool:
    """It needs nothing, is declared to return a module, and does not plainly fetch one."""
    arguments = node.args
    is_ready = len(arguments.posonlyargs + arguments.args) == len(arguments.defaults) and all(arguments.kw_defaults)
    returned = ast.unparse(node.returns).strip("'").rpartition(".")[2] if node.returns else ""
    kind = torch.nn.Module if returned == "Module" else namespace.get(returned)
    fetches = any(isinstance(each, ast.Attribute) and each.attr in _FETCHES for each in ast.walk(node))
    return is_ready and isinstance(kind, type) and issubclass(kind, torch.nn.Module) and not fetches


def _defines_forward(node: ast.ClassDef) -> bool:
    return any(isinstance(each, ast.FunctionDef) and each.name == "forward" for each in node.body)


class Loan:
    """While it is installed, it notes how a class is first built, and how that instance's method is first called."""

    def __init__(self, kind: type, method: str, namespace: Mapping[str, Any]) -> None:
        self._kind, self._method, self._namespace = kind, method, namespace
        self._built: dict[int, tuple[object, dict[str, object]]] = {}
        self.arguments: tuple[dict[str, str], dict[str, str]] | None = None
        """Those of the constructor and of the method, by name. What cannot be written down is left out."""
        self.can_be_built = False
        """All the constructor's arguments could be written down."""

    def take(self, run: Callable[[], object]) -> None:
        with Patches() as patches:
            patches.wrap(self._kind, "__init__", self._construct)
            patches.wrap(self._kind, self._method, self._call)
            try:
                run()
            except _Called:
                return

    def _construct(self, original: Original, instance: object, /, *args: Any, **kwargs: Any) -> None:
        self._built[id(instance)] = instance, _by_name(original, instance, args, kwargs)
        original(instance, *args, **kwargs)

    def _call(self, original: Original, instance: object, /, *args: Any, **kwargs: Any) -> Any:
        if id(instance) not in self._built or type(instance) is not self._kind:
            return original(instance, *args, **kwargs)
        given = _by_name(original, instance, args, kwargs)
        self.arguments = self._spelt(self._built[id(instance)][1]), self._spelt(given)
        self.can_be_built = len(self.arguments[0]) == len(self._built[id(instance)][1])
        raise _Called

    def _spelt(self, arguments: dict[str, object]) -> dict[str, str]:
        found = {}
        for name, value in arguments.items():
            try:
                found[name] = self._spell(value)
            except _Unspeakable:
                continue
        return found

    def _spell(self, value: object) -> str:
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if isinstance(value, torch.Tensor):
            return _tensor(value)
        if isinstance(value, (tuple, list)) and len(value) <= _LONGEST_LIST:
            members = ", ".join(map(self._spell, value))
            return f"[{members}]" if isinstance(value, list) else f"({members}{',' * (len(value) == 1)})"
        if isinstance(value, dict) and len(value) <= _LONGEST_LIST:
            return f"{{{', '.join(f'{self._spell(key)}: {self._spell(each)}' for key, each in value.items())}}}"
        if isinstance(value, type) and vars(torch.nn).get(layer := value.__name__) is value:
            return f"torch.nn.{layer}"
        if name := next((name for name, each in self._namespace.items() if each is value), None):
            return name
        if CONFIG.search(type(value).__name__):
            with contextlib.suppress(Exception):
                return spell_config(value, self._namespace)
        raise _Unspeakable


def _by_name(function: Original, instance: object, args: Any, kwargs: Any) -> dict[str, object]:
    signature = inspect.signature(function)
    given = list(signature.bind(instance, *args, **kwargs).arguments.items())[1:]
    return {name: value for name, value in given if value is not signature.parameters[name].default}


def _tensor(tensor: torch.Tensor) -> str:
    shape = tuple(tensor.shape)
    if tensor.is_floating_point() or tensor.is_complex():
        is_mask = tensor.numel() > 1 and not tensor.is_complex() and bool((tensor.abs() > _MASKED).any())
        kind = f", dtype={tensor.dtype}" if tensor.dtype != torch.float32 else ""
        return f"torch.{'zeros' if is_mask else 'randn'}({shape}{kind})"
    if tensor.dtype is torch.bool:
        return f"torch.{'ones' if tensor.any() else 'zeros'}({shape}, dtype=torch.bool)"
    if tensor.numel() <= _LONGEST_LIST:
        return f"torch.tensor({tensor.tolist()})"
    return f"torch.randint({int(tensor.min())}, {int(tensor.max()) + 1}, {shape})"
