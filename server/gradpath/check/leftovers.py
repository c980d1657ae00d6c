"""Faults in the definitions that a project no longer uses, which harm no program."""

from __future__ import annotations

import ast
import os
import re
from dataclasses import replace
from functools import cache

from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath.source.lexical import without_comments
from gradpath_rules.diagnostic import Diagnostic, Severity
from gradpath_rules.span import Span

_Definition = ast.ClassDef | ast.FunctionDef
_SCOPE_LOOKUP = re.compile(r"(?<![\w.])(?<!def )(globals|locals|eval|exec)\(|import_module\(|sys\.modules|__import__")
"""Code with one of these may reach a definition of its own scope without naming it."""
_MEMBER_LOOKUP = re.compile(r"(getattr|attrgetter|getmembers|locate)\(|__dict__[\[.]")
"""The same for a member of a module."""
_OWN_LOOKUP = re.compile(r"getattr\(\s*self\s*,")
"""The same for a method of the class that has it."""
_SUBCLASS_LOOKUPS = ("__subclasses__", "__init_subclass__")
"""With one of these anywhere in a project, a class may be found through its base."""
_MOST_NEIGHBOURS = 12


def with_leftovers_as_hints(diagnostics: list[Diagnostic], source: SourceFile, project: Project) -> list[Diagnostic]:
    """A definition is left over if nothing names it, while other files do use its neighbours."""
    definitions = [each for each in source.tree.body if isinstance(each, _Definition)]
    methods = [each for definition in definitions for each in _own_methods(definition, source)]

    @cache
    def is_left_over(definition: _Definition) -> bool:
        if _is_used_in_its_file(definition, source) or _is_offered_by_its_package(source, project):
            return False
        if not (_has_users(source, project) and _is_unnamed(definition, source, project)):
            return False
        if definition in methods:  # It does not matter how its class is found.
            return not (_has_computed_calls(source, project) or _is_called_on_another(definition.name, source, project))
        return _is_picked_by_name(definitions, source, project)

    def judged(diagnostic: Diagnostic) -> Diagnostic:
        entry = (*diagnostic.calls, diagnostic.span)[0]
        holders = (each for each in (*definitions, *methods) if Span.of(source.path, each).contains(entry))
        if diagnostic.severity is Severity.HINT or not (holder := next(filter(is_left_over, holders), None)):
            return diagnostic
        message = f"{diagnostic.message} (nothing uses `{holder.name}`)"
        return replace(diagnostic, severity=Severity.HINT, message=message)

    return list(map(judged, diagnostics)) if source.cell_starts is None else diagnostics


def _own_methods(definition: _Definition, source: SourceFile) -> list[ast.FunctionDef]:
    """The methods that no base class calls, which is known only where that is `nn.Module` itself."""
    match definition:
        case ast.ClassDef(bases=[ast.Attribute(attr="Module")], body=body):
            if _OWN_LOOKUP.search("".join(source.lines[definition.lineno - 1 : definition.end_lineno])):
                return []
            methods = (each for each in body if isinstance(each, ast.FunctionDef))
            return [each for each in methods if each.name != "forward" and not each.name.startswith("_")]
    return []


def _is_called_on_another(method: str, source: SourceFile, project: Project) -> bool:
    """A trainer is handed its model, so it imports nothing, and may well have a method of the same name."""
    texts = (each.text for each in map(project.read, project.search(source.path, method)) if each)
    return any(re.search(rf"(?<!\bself)\.{method}\b", without_comments(text)) for text in texts)


def _has_computed_calls(source: SourceFile, project: Project) -> bool:
    """Returns whether a file that uses it looks up members of anything but the module itself."""
    module = os.path.splitext(os.path.basename(source.path))[0]
    texts = (each.text for each in map(project.read, sorted(_importers(source, project))) if each)
    return any(_MEMBER_LOOKUP.search(text.replace(f"getattr({module},", "")) for text in texts)


def _is_offered_by_its_package(source: SourceFile, project: Project) -> bool:
    """This settles most files of a large library without a search, for which a keystroke would have to wait."""
    package = project.skim(os.path.join(os.path.dirname(source.path), "__init__.py"))
    return package is not None and any(map(package.mentions, _import_spellings(source)))


def _is_used_in_its_file(definition: _Definition, source: SourceFile) -> bool:
    rest = "".join((*source.lines[: definition.lineno - 1], *source.lines[definition.end_lineno :]))
    is_named = re.search(rf"\b{definition.name}\b", without_comments(rest)) is not None
    return is_named or bool(definition.decorator_list) or _SCOPE_LOOKUP.search(rest) is not None


def _is_unnamed(definition: _Definition, source: SourceFile, project: Project) -> bool:
    if isinstance(definition, ast.ClassDef) and any(project.search(source.path, each) for each in _SUBCLASS_LOOKUPS):
        return False
    name = definition.name
    others = set(project.search(source.path, name)) - {source.path}
    if others:  # A file that has its own, and does not import this one, is a copy.
        keyword = "class" if isinstance(definition, ast.ClassDef) else "def"
        others -= set(project.search(source.path, f"{keyword} {name}(")) - _importers(source, project)
    return not others and not project.search(source.path, name, True)


def _importers(source: SourceFile, project: Project) -> set[str]:
    return {path for each in _import_spellings(source) for path in project.search(source.path, each)} - {source.path}


def _import_spellings(source: SourceFile) -> tuple[str, ...]:
    module = os.path.splitext(os.path.basename(source.path))[0]
    return f"{module} import", f"import {module}", f".{module} as "


def _has_users(source: SourceFile, project: Project) -> bool:
    """Returns whether the project imports it. A package that does offers it to programs that are out of sight."""
    importers = _importers(source, project)
    return bool(importers) and not any(os.path.basename(path) == "__init__.py" for path in importers)


def _is_picked_by_name(definitions: list[_Definition], source: SourceFile, project: Project) -> bool:
    """Returns whether other files take definitions from this one, and spell out each that they take."""
    importers = _importers(source, project)
    texts = (each.text for each in map(project.read, sorted(importers)) if each)
    if any(_SCOPE_LOOKUP.search(text) or _MEMBER_LOOKUP.search(text) for text in texts):
        return False
    neighbours = reversed(definitions[-_MOST_NEIGHBOURS:])
    return any(importers.intersection(project.search(source.path, each.name)) for each in neighbours)
