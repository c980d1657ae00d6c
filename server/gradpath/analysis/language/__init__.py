"""What Python's syntax and built-in objects do. Importing this fills the machine's tables."""

from gradpath.analysis.language import (  # noqa: F401
    assignment,
    builtins,
    choices,
    classes,
    comprehensions,
    container_methods,
    contexts,
    definitions,
    expressions,
    functions,
    imports,
    iteration,
    loops,
    names,
    operators,
    statements,
)
