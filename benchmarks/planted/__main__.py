"""Plant one-line faults in public training repositories, one at a time, and count those that gradpath finds.

A plant is found if it brings a new error or warning onto one of its accepted lines. A model chose the plants by reading
each repository's main training code, without seeing what gradpath reports. No code of the repositories is run.
"""

import argparse
import os
import shlex
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.planted import BenchmarkError, clones, plants
from benchmarks.planted.plants import Plant
from benchmarks.planted.scoring import Score, score
from benchmarks.table import Table


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.planted", description=__doc__)
    parser.add_argument("clones", nargs="?", type=Path, metavar="CLONES", help="the folder that holds the clones")
    parser.add_argument("--list", action="store_true", help="print the commands to run in CLONES to fill it")
    parser.add_argument("--only", default="", metavar="NAME", help="only repositories with this in their name")
    parser.add_argument("--command", metavar="CMD", help="how to start gradpath; by default, this environment's")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="repositories to check at once")
    parser.add_argument("--table", type=Path, default=plants.TABLE, metavar="TSV", help="another table of plants")
    options = parser.parse_args()
    if options.clones is None and not options.list:
        parser.error("give CLONES, or --list to see what it must hold")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    try:
        chosen = [plant for plant in plants.read(options.table) if options.only.lower() in plant.repo.lower()]
        if not chosen:
            raise BenchmarkError(f"no repository in {options.table.name} has {options.only!r} in its name")
        if options.list:
            print(*dict.fromkeys(clones.clone_command(plant.repo) for plant in chosen), sep="\n")
        else:
            print(_report(_measure(chosen, options.clones, _command(options.command), options.jobs)))
    except BenchmarkError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _command(given: str | None) -> list[str]:
    try:
        program, *arguments = shlex.split(given) if given else [os.path.join(sysconfig.get_path("scripts"), "gradpath")]
    except ValueError as error:
        raise BenchmarkError(f"{given!r} is not a command") from error
    if not (found := shutil.which(program)):
        raise BenchmarkError(f"there is no program {program}")
    # The checks run in other folders.
    return [os.path.abspath(found), *arguments]


def _measure(chosen: Sequence[Plant], folder: Path, command: Sequence[str], jobs: int) -> list[Score]:
    groups: dict[tuple[str, str], list[Plant]] = {}
    for plant in chosen:
        groups.setdefault((plant.repo, plant.commit), []).append(plant)
    gits = {repo: git for repo, _ in groups if (git := clones.find(folder, repo))}
    if missing := dict.fromkeys(clones.clone_command(repo) for repo, _ in groups if repo not in gits):
        raise BenchmarkError("\n".join([f"clones are missing. In {folder}, run:", *missing]))
    with tempfile.TemporaryDirectory() as scratch:
        roots = [Path(scratch, str(number)) for number in range(len(groups))]
        # A wrong row is reported before the slow part begins.
        for root, ((repo, commit), group) in zip(roots, groups.items(), strict=True):
            clones.export(gits[repo], commit, root)
            for plant in group:
                plant.applied_to(root)

        def score_one(root: Path, group: list[Plant]) -> Score:
            print(f"Checking {group[0].repo}", file=sys.stderr)
            return score(command, root, group)

        with ThreadPoolExecutor(jobs) as pool:
            return list(pool.map(score_one, roots, groups.values()))


def _report(scores: Sequence[Score]) -> str:
    found = {plant: hit for each in scores for plant, hit in each.found.items()}
    rows = []
    for kind in sorted({plant.kind for plant in found}):
        hits = [hit for plant, hit in found.items() if plant.kind == kind]
        rows.append([kind, str(sum(hits)), str(len(hits))])
    total = sum(found.values())
    lines = [f"Missed: {plant}" for plant, hit in found.items() if not hit]
    lines += ["", str(Table("Planted faults, by kind.", ["Kind", "Found", "Planted"], rows)), ""]
    lines.append(f"Found: {total} of {len(found)} ({total / len(found):.0%})")
    lines.append(f"Errors and warnings on untouched code: {sum(each.untouched_alarms for each in scores)}")
    if unchecked := sum(each.unchecked for each in scores):
        lines.append(f"Places in untouched code that could not be checked: {unchecked}")
    return "\n".join(lines).lstrip()


if __name__ == "__main__":
    sys.exit(main())
