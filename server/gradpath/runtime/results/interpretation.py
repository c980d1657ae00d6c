"""From the outcome of a run to its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from gradpath.check.reports import display_path
from gradpath.project import Project
from gradpath.project.imports import is_installed
from gradpath.runtime.probe import records
from gradpath.runtime.results import corroboration, ranks
from gradpath.runtime.results.bridges import Bridges
from gradpath.runtime.results.builder import observe
from gradpath.runtime.results.course import Course
from gradpath.runtime.results.diagnosis import diagnose_run
from gradpath.runtime.results.doubt import missing_training, unfinished_training
from gradpath.runtime.results.listing import list_layers, list_tensors
from gradpath.runtime.results.observation import Observation
from gradpath.runtime.results.recording import Outcome, Recording
from gradpath.runtime.results.result import Arguments, RunResult, State, Status, TensorResult
from gradpath.runtime.results.spans import Spans
from gradpath.runtime.results.states import ObservedGradients
from gradpath_rules.diagnostic import Diagnostic
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.registry import distinct
from gradpath_rules.syntax import Code


def interpret(outcome: Outcome, project: Project, file: str, qualname: str | None, notes: list[str]) -> RunResult:
    """`notes` are those from before the launch."""
    first = outcome.first
    arguments, call = first.called or (None, None)
    call = (first.ended and first.ended.call) or call
    notes = [*notes, *_describe_call(outcome), *outcome.notes]
    if outcome.status is Status.NEEDS_ARGUMENTS:  # The last note is the question, even after one on files.
        notes.sort(key=lambda note: bool(first.ended and note == first.ended.reason))
    result = RunResult(outcome.status, outcome.device or "cpu", outcome.seconds, tuple(notes), call=call)
    if outcome.status in (Status.NEEDS_ARGUMENTS, Status.CANCELLED):
        return result
    observations: list[Observation] = []
    by_rank: dict[int, list[TensorResult]] = {}
    diagnostics: list[Diagnostic] = []
    with project.recording() as dependencies:
        code, spans = Code(project.read), Spans(project.read)
        if file:
            project.read(file)
        for rank, recording in _ranked(outcome.watched).items():
            failure = recording.failure if recording is outcome.failed else None
            bridges = Bridges(partial(_predict, recording, project, notes))
            observations.append(seen := observe(recording, failure, qualname or "<module>", spans, code, bridges))
            gradients = ObservedGradients(seen)
            by_rank[rank] = list_tensors(seen, gradients)
            diagnostics += diagnose_run(seen, gradients, failure.message if failure else None, code)
        tensors = ranks.merge(by_rank)
        foreseen = corroboration.predicted(Course(outcome, code), project, notes)
        diagnostics = corroboration.merge(diagnostics, foreseen, observations)
        for span in (related.span for diagnostic in diagnostics for related in diagnostic.related):
            project.read(span.path)
    optimised = {leaf for seen in observations for each in seen.graph.optimizers for leaf in each.parameters}
    missing = missing_training(outcome, is_function=arguments is not None)
    doubt = missing or unfinished_training(outcome, [tensor for tensor in tensors if tensor.node in optimised])
    notes += _describe_coverage(outcome, observations, code)
    notes += ranks.describe_differences(tensors)
    return replace(
        result,
        notes=tuple(dict.fromkeys(filter(None, [*notes, doubt]))),
        saw_training=missing is None,
        is_inconclusive=doubt is not None,
        device=_device_used(tensors) or result.device,
        tensors=tuple(tensors),
        layers=tuple(list_layers(observations[0], tensors)),
        diagnostics=tuple(distinct(diagnostics)),
        graph=observations[0].graph,
        arguments=arguments,
        steps=_steps(outcome.watched[0], observations[0].graph),
        sources={path: source for path, source in dependencies.files.items() if source},
    )


def _ranked(recordings: list[Recording]) -> dict[int, Recording]:
    """Processes that are not the ranks of one group are numbered in order."""
    ranked = {each.rank: each for each in recordings if each.rank is not None}
    return ranked if len(ranked) == len(recordings) else dict(enumerate(recordings))


def _describe_call(outcome: Outcome) -> Iterator[str]:
    arguments, call = outcome.first.called or (None, None)
    if arguments is Arguments.CAPTURED:
        yield "The arguments were captured from a real caller, by running the file."
    elif arguments is Arguments.SYNTHESISED and outcome.status is not Status.NEEDS_ARGUMENTS:
        yield f"The arguments were synthesised: `{call}`."
    if (projected := outcome.first.projected) and outcome.first in outcome.watched:
        what = "the floating outputs" if projected.of_result else "the last tensors that it computed"
        yield f"The code never calls backward, so a fixed random projection of {what} was backpropagated."


def _describe_coverage(outcome: Outcome, observations: list[Observation], code: Code) -> Iterator[str]:
    if (count := sum(each.trains for each in outcome.watched)) > 1:
        yield f"The results of {count} processes are merged."
    if any(each.has_unwatched_backward and each.has_trained for each in outcome.watched):
        yield "Backward was also called out of sight, as on another thread."
    if gap := next((seen.gaps[0] for seen in observations if seen.gaps), None):
        yield f"Some operations could not be followed, the first in {display_path(gap.path)}, {code.cite(gap)}."
    places = [seen.failure[-1] for seen in observations if seen.failure]
    if outcome.failure and (not places or is_installed(places[0].path)):  # No diagnostic can show it.
        yield f"The run failed: {outcome.failure.message.splitlines()[0].rstrip('.:= ')}."


def _steps(recording: Recording, graph: FlowGraph) -> int:
    """A process that is killed sends no count, and then its last sample tells."""
    sampled = max((sample.step for sample in graph.measured.samples if sample.rates), default=0)
    return sampled and (recording.counted or sampled)


def _predict(recording: Recording, project: Project, notes: list[str]) -> Iterator[FlowGraph]:
    """The static graphs of the files that took part."""
    from gradpath import analysis  # Most runs need none.

    paths = (each.path for each in (*recording.inherited, *recording.records) if isinstance(each, records.Site))
    for path in (path for path in dict.fromkeys(paths) if not is_installed(path)):
        try:
            yield from analysis.graphs(project.load(path), project)
        except Exception as error:  # What was observed stands without it.
            notes.append(f"Numbers that leave torch were not followed in {display_path(path)} ({error}).")


def _device_used(tensors: list[TensorResult]) -> str | None:
    """Returns where the tensors that learn really were, which the code may have chosen for itself."""
    learning = [tensor for tensor in tensors if tensor.state is not State.CONSTANT] or tensors
    devices = Counter(tensor.device.replace("mps:0", "mps") for tensor in learning)
    return max(devices, key=lambda device: (device != "cpu", devices[device]), default=None)
