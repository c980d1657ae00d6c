"""The models of torchvision, timm and transformers, whose code is not followed, and the results that they return."""

from __future__ import annotations

from functools import partial

from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import summary_weights
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Instance,
    Kind,
    Native,
    Symbol,
    Value,
    integer_of,
    is_constant,
    text_of,
)
from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Layer


def library_model(m: Machine, name: str, call: Call) -> Symbol:
    """Returns one trainable that stands for the whole model."""
    span, kind = m.span(call.site), name.removesuffix(".from_pretrained").rpartition(".")[2]
    # `create_model` takes the model's name first, and the others take their weights first.
    chosen = call.args[name.startswith("timm") :]
    chosen += [value for key, value in call.keywords.items() if guesses.CHOOSES_WEIGHTS.search(key)]
    is_pretrained = call.is_open or any(truth_of(m, value) is not False for value in chosen)
    model = m.values.unknown(span, kind, (), Kind.MODULE)
    weights = summary_weights(m, model)
    model.built_by = weights.built_by = (None, None)
    weights.node.layer = Layer(kind, span, is_prepared=is_pretrained, is_outside=True)
    return model


def output_record(m: Machine, call: Call) -> Value:
    record = Instance(m.builder.tick(), m.conditions.guard, None)
    record.fields.update(call.keywords)
    record.fields["__getitem__"] = Native(partial(_field, m, record))
    return record


def _field(m: Machine, record: Instance, call: Call) -> Value:
    """By position, the fields that are None are left out."""
    key = call.argument(0) or NONE
    if name := text_of(key):
        return m.get(record, name, call.site)
    present = [each for each in record.fields.values() if not is_constant(each, None) and type(each) is not Native]
    position = integer_of(key)
    if position is not None and -len(present) <= position < len(present):
        return m.values.present(present[position])
    return m.values.unknown(m.span(call.site), "item", present)
