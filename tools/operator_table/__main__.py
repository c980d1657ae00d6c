"""Measure the installed torch and merge it into the operator and layer tables."""

from __future__ import annotations

import argparse
import json
import sys
import warnings

import torch

from gradpath.semantics.operators import LAYER_TABLE, OPERATOR_TABLE

from .catalogue import layer_classes, operator_targets
from .measure_layer import measure_layer
from .measure_operator import measure_operator
from .merging import merge
from .table_text import as_rows, table_text


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.operator_table", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing, and fail if this torch contradicts a row")
    mode.add_argument("--fresh", action="store_true", help="forget what other versions of torch showed")
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # Fills the memory of `empty` and its like, whose leftovers would seem to depend on the input.
    torch.use_deterministic_algorithms(True, warn_only=True)
    tables = {
        OPERATOR_TABLE: as_rows(map(measure_operator, list(operator_targets()))),
        LAYER_TABLE: as_rows(measure_layer(name, each) for name, each in layer_classes().items()),
    }
    contradictions = 0
    for path, measured in tables.items():
        known = {} if args.fresh else json.loads(path.read_text(encoding="utf-8"))
        merged = known | {name: merge(known[name], row) if name in known else row for name, row in measured.items()}
        for name in (name for name in merged if merged[name] != known.get(name) and not args.fresh):
            is_new = known.get(name, {"result": "other"}).get("result") == "other"
            contradictions += not is_new
            print(f"{'new' if is_new else 'contradicted'}: {name}: {json.dumps(measured[name])}")
        if not args.check:
            path.write_text(table_text(merged), encoding="utf-8", newline="\n")
    print(f"torch {torch.__version__} contradicts {contradictions} rows.")
    return int(args.check and contradictions > 0)


if __name__ == "__main__":
    sys.exit(main())
