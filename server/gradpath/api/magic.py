"""`%%gradpath`, which watches a cell in a live kernel."""

from __future__ import annotations

import ast
from typing import Any

from gradpath.api.watching import watch


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext gradpath`."""

    def gradpath(line: str, cell: str) -> None:
        """Run the cell as usual, and then show why its model does or does not learn."""
        from IPython.core.error import UsageError
        from IPython.display import display

        if line.strip():
            raise UsageError(f"%%gradpath takes no arguments, and was given `{line.strip()}`")
        # The empty line stands for that of the magic, so that line numbers are the cell's own.
        text = shell.transform_cell(cell.lstrip("\n"))
        text = "\n" * (1 + len(cell) - len(cell.lstrip("\n"))) + text
        name = shell.compile.cache(text, _number(shell))
        tree = ast.parse(text, name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        run = None
        try:
            with watch() as run:
                exec(shell.compile(tree, name, "exec"), shell.user_global_ns, shell.user_ns)
                if last:  # As in any cell, its value is shown.
                    exec(shell.compile(ast.Interactive([last]), name, "single"), shell.user_global_ns, shell.user_ns)
        finally:
            display(run)

    shell.register_magic_function(gradpath, "cell")


def _number(shell: Any) -> int:
    """The number of the running cell. Versions of IPython differ on when they count it."""
    return len(shell.history_manager.input_hist_raw) - 1
