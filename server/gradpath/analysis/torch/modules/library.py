"""The models of torchvision, timm and transformers, whose code is not followed, and the results that they return."""

from __future__ import annotations

from gradpath.analysis.python.calls.escapes import escape
from gradpath.analysis.python.expressions.truth import truth_of
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import summary_weights
from gradpath.analysis.state.values import (
    Call,
    Instance,
    Kind,
    Symbol,
    Value,
)
from gradpath.analysis.torch.modules.layers import recall_loads
from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Layer


def library_model(m: Machine, name: str, call: Call) -> Symbol:
    """Returns one trainable that stands for the whole model."""
    escape(m, call.values, call.site, tensors_too=False)
    span, kind = m.span(call.site), name.removesuffix(".from_pretrained").rpartition(".")[2]
    # `create_model` takes the model's name first, and the others take their weights first.
    chosen = call.args[name.startswith("timm") :]
    chosen += [value for key, value in call.keywords.items() if guesses.CHOOSES_WEIGHTS.search(key)]
    is_pretrained = name.endswith(".from_pretrained") or call.is_open
    is_pretrained |= any(truth_of(m, value) is not False for value in chosen)
    model = m.values.unknown(span, kind, (), Kind.MODULE)
    weights = summary_weights(m, model)
    model.built_by = weights.built_by = (None, None)
    weights.node.layer = Layer(kind, span, is_prepared=is_pretrained, is_outside=True)
    recall_loads(m, weights.node.layer)
    return model


def output_record(m: Machine, call: Call) -> Value:
    record = Instance(m.builder.tick(), m.conditions.guard, None)
    record.fields.update(call.keywords)
    return record
