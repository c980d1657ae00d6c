"""What a class inherits from."""

from __future__ import annotations

import ast
from typing import NamedTuple

from gradpath.analysis.python.calls.definitions import evaluate_in
from gradpath.analysis.python.names.bindings import bindings_of
from gradpath.analysis.python.names.stubs import stub_for
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import Class, External, alternatives
from gradpath.semantics.frameworks import Role, role_of
from gradpath.semantics.operators import LayerKind, layer_kind
from gradpath_rules import guesses

_EMPTY_BASES = frozenset({"object", "ABC", "Generic", "Protocol"})
_MODULE_ROLES = (Role.MODULE, Role.AUTOMATIC_MODULE)


class Ancestry(NamedTuple):
    classes: list[Class]
    """Those whose source is known, in the order of look-up."""
    externals: list[str]
    """The dotted names of the others. A base that could not be worked out has its last name."""

    @property
    def kind(self) -> LayerKind | None:
        names = (name.removeprefix("torch.nn.") for name in self.externals if name.startswith("torch.nn."))
        return next((kind for name in names if name != "Module" and (kind := layer_kind(name))), None)

    @property
    def is_certainly_module(self) -> bool:
        return self.kind is not None or any(_is_module(name) or role_of(name) is Role.MODEL for name in self.externals)

    @property
    def is_module(self) -> bool:
        if self.is_certainly_module:
            return True
        return bool(self.externals) and not self.is_function and (self.defines("forward") or self.is_automatic)

    @property
    def is_function(self) -> bool:
        return any(name.endswith(("autograd.Function", ".InplaceFunction")) for name in self.externals)

    @property
    def is_automatic(self) -> bool:
        return self.defines("training_step") and bool(self.externals) and self.is_open

    @property
    def is_open(self) -> bool:
        """Returns whether it inherits code that is neither followed nor modelled."""
        return any(not name.startswith("torch.nn.") for name in self.externals)

    @property
    def has_unknown_base(self) -> bool:
        """Returns whether a base's constructor may build layers of its own."""
        plain = (name.startswith("torch.nn.") or _is_module(name) or name.endswith("Mixin") for name in self.externals)
        return not all(plain)

    def defines(self, name: str) -> bool:
        return any(name in bindings_of(cls.node) for cls in self.classes)


def _is_module(dotted: str) -> bool:
    return role_of(dotted) in _MODULE_ROLES or guesses.MODULE_BASE.search(dotted) is not None


def ancestry_of(m: Machine, cls: Class) -> Ancestry:
    found: Ancestry | None = m.files.lazy.get(cls.node)
    if found is None:
        m.files.lazy[cls.node] = Ancestry([cls], [])  # What a cycle of bases sees.
        found = m.files.lazy[cls.node] = _traced(m, cls)
    return found


def _traced(m: Machine, cls: Class) -> Ancestry:
    classes, externals = [cls], []
    for written in cls.node.bases:
        if last_name(written) in _EMPTY_BASES:
            continue
        expression = written.value if isinstance(written, ast.Subscript) else written
        base = alternatives(evaluate_in(m, cls.scope, expression))[0]
        if type(base) is External and (stub := stub_for(m, base.name)):
            externals.append(base.name)  # The stub has only some of its methods.
            base = stub
        if type(base) is Class and base.node is not cls.node:
            inherited = ancestry_of(m, base)
            classes += inherited.classes
            externals += inherited.externals
        else:
            externals.append(base.name if type(base) is External else f".{last_name(written)}")
    # A shared base comes after all that inherit from it.
    latest = {each.node: each for each in reversed(classes)}
    return Ancestry(list(latest.values())[::-1], externals)


def inherits_module(m: Machine, ancestry: Ancestry) -> bool:
    """Settle it by reading the installed packages, which is slow."""
    if ancestry.is_certainly_module:
        return True
    m.files.basis.uses_environment = True
    installed = (name for name in ancestry.externals if not name.startswith("."))
    return any(
        base.endswith(".module.Module") for name in installed for base in m.files.project.installed_ancestors(name)
    )
