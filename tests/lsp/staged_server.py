"""The real server, whose whole tier does as the checked file's comments and a file named `hold` say.

Tests of scheduling cannot rest on which tier happens to find a fault, or on how long it takes.
"""

import os
import time
from dataclasses import replace

from gradpath import analysis
from gradpath.lsp import serve

real = analysis.diagnose_file


def diagnose_file(source, project, cancelled, *, whole, only_edits):
    text, folder = source.text, os.path.dirname(source.path)
    if whole:
        while os.path.exists(os.path.join(folder, "hold")):
            if cancelled():
                raise analysis.Cancelled
            time.sleep(0.001)
        began = time.thread_time()
        while "# slow" in text and time.thread_time() < began + 0.2:  # Longer than the background's turn.
            pass
        with open(f"{project.roots[0]}.checked", "a") as log:
            print(os.path.basename(source.path), file=log)
    outcome = real(source, project, cancelled, whole=whole, only_edits=only_edits)
    found = outcome.diagnostics
    if "# whole" in text:
        found = found if whole else []
    if "# presumed" in text:
        found = [replace(each, is_presumed=True) for each in found] if whole else []
    if "# if a config says so" in text:
        configs = project.search(source.path, "faulty", in_configs=True) if whole else ()
        found = found if any("faulty: true" in project.content(each) for each in configs) else []
    if "# clears" in text and whole:
        other = project.read(project.find_module("model", 0, source.path))
        outcome.cleared |= {each.span for each in real(other, project, cancelled, whole=False).diagnostics}
    return replace(outcome, diagnostics=found)


analysis.diagnose_file = diagnose_file
serve()
