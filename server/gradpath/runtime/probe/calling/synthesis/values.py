"""The expressions that may suit one parameter, the likeliest first."""

from __future__ import annotations

import enum
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from .configs import CONFIG, config_expressions
from .containers import containers
from .needs import UNKNOWN, Need, needs_of, spell
from .shapes import BATCH, GRID, LENGTH, WIDTH, Shape, documented_shape

_SIZE = re.compile(
    r"^(n|d|num|c)_|^(inp|oup|c\d?)$|(dims?|size|features|channels?|chans|chs?|planes|filters|width|hidden|classes"
    r"|vocab|rank|len|length|embd)($|_|\d)|(^|_)(in|out)($|_)"
)
_COUNT = re.compile(r"(heads?|layers?|blocks|depths?|groups|experts|^k|^n|top_?k|repeats?|steps|epochs)$")
_ONE = re.compile(r"stride|dilation|expan|ratio|mult|factor|^pad")
_INDEX = re.compile(r"(idx|index|_id|^axis|^epoch|^step|^i)$")
_ORDER = re.compile(r"^(dims|axes|order|perm\w*)$")
_GRID = re.compile(r"^(H|W|height|width)$|(patch|window|grid|feat)_size|resolution")
_FRACTION = re.compile(
    r"^(p|lr|eps|alpha|beta|gamma|tau|margin|scale|temperature|momentum)$|_(eps|alpha|gamma|cost)$|drop|_(rate|weight|prob)$"
)
_FLAG = re.compile(r"^(is|use|has|with|return)_|^output_(attentions|hidden_states|\w+_logits)$|^(bias|training)$")
_PLACE = re.compile(r"(path|dir|file|folder|name|url|root|loader|dataset|optimizer|opt|scheduler|tokenizer)s?$")
_TARGET = re.compile(r"^(y|y_true|gt)$|(^|_)(targets?|labels?)$")
_IDS = re.compile(r"(^|_)(ids|tokens|idx|indices|positions|timesteps?)$")
_TENSOR = re.compile(
    r"^[a-cehq-z]\d?$|(^|_)(inputs?|outputs?|pred\w*|logits|scores|probs|feat\w*|hidden|states?|images?|imgs?|obs"
    r"|embeddings?|tokens|ids|src|tgt|query|key|values?|mu|mean|logvar|x|y|z|fake|real|signal|latents?|mask)($|_)"
)
_TAKES_LABELS = re.compile(r"(?<!binary_)cross_entropy|CrossEntropy|nll_loss|NLL|one_hot|gather|scatter")
_SEQUENCE = re.compile(r"list|tuple|sequence|iterable", re.IGNORECASE)
_LAYER_CLASS = re.compile(r"(norm|act|activation|conv|attn|mlp|pool|embed)_layer$")
_FIRST_ARGUMENT = "(lambda x, *_, **__: x)"
_DEEPEST = 2


@dataclass(frozen=True)
class Setting:
    """All that the values of one call have in common."""

    namespace: Mapping[str, Any]
    owner: type | None = None
    shape: Shape = (BATCH, WIDTH)
    """That of the main input. For a constructor, its last size is the usual width."""
    shapes: tuple[Shape, ...] = ()
    vocabulary: int | None = None
    requires_grad: bool = False
    """With no layers of its own, a function can only be asked about the gradient of its arguments."""
    is_constructor: bool = False
    text: str = ""
    """The function's source, with its docstring."""
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The strings that the file compares each name with."""
    configs: dict[str, list[str]] = field(default_factory=dict)
    depth: int = 0


def values_for(need: Need, setting: Setting) -> list[str]:
    """It starts with `UNKNOWN` if nothing tells what the parameter is. What follows is then only worth a try."""
    if isinstance(setting.namespace.get(need.name), (nn.Module, torch.optim.Optimizer)):
        return [need.name]
    is_class = not need.annotation and _LAYER_CLASS.search(need.name)
    found = (
        _built(need, setting)
        if is_class
        else _composite(need, setting) or _tensors(need, setting) or _plain(need, setting) or _built(need, setting)
    )
    filled = containers(need.annotation, lambda inner: _members(need, inner, setting))
    # Only the annotation tells of a tuple, or of what lies deeper than one level.
    is_exact = re.match(r"(Optional\[)?[Tt]uple\[|.*(ist|uple|equence|ict)\[(\w+\[|str)", need.annotation)
    found = list(
        dict.fromkeys([*filled, *found] if is_exact and not (need.keys or need.members) else [*found, *filled])
    )
    if re.search(r"\bNone\b|Optional", need.annotation) and not need.is_optional:
        found = ["None", *found] if "mask" in need.name or not found else [*found, "None"]
    if found:
        return found
    if need.annotation or _PLACE.search(need.name):
        return [UNKNOWN]
    tensors = [] if setting.is_constructor else _floats(need, setting)
    return [UNKNOWN, *_in_lists(need, tensors), str(setting.shape[-1]), "None"]


def _members(need: Need, annotation: str, setting: Setting) -> list[str]:
    found = values_for(Need(need.name, annotation), setting)
    return ["'0'"] if annotation == "str" and found == [UNKNOWN] and not _is_place(need.name) else found


def _is_place(name: str) -> bool:
    """Several names are labels, as a rule, and one may be that of something to load."""
    return bool(_PLACE.search(name)) and not name.endswith("names")


def _in_lists(need: Need, tensors: list[str]) -> list[str]:
    """What a loop goes through may be a list as well as a tensor."""
    return [*(f"[{each}, {each}]" for each in tensors[:1] if need.is_iterated), *tensors]


def _composite(need: Need, setting: Setting) -> list[str]:
    def each(names: tuple[str, ...]) -> list[list[str]]:
        options = [[v for v in values_for(Need(name), setting) if v != UNKNOWN] or [UNKNOWN] for name in names]
        first = [option[0] for option in options]
        others = ([*first[:at], v, *first[at + 1 :]] for at, option in enumerate(options) for v in option[1:4])
        return [first, *others]

    def pairs(template: str, names: tuple[str, ...]) -> list[str]:
        return [", ".join(map(template.format, names, values)) for values in each(names)]

    if need.keys:
        return [f"{{{items}}}" for items in pairs("{!r}: {}", need.keys)]
    if CONFIG.search(need.name) or CONFIG.search(need.annotation):
        if need.name not in setting.configs:
            setting.configs[need.name] = config_expressions(need, setting.owner, setting.namespace)
        made_up = pairs("{}={}", need.attributes) if need.attributes else []
        declared = setting.configs[need.name] or (_built(need, setting) if need.annotation else [])
        return [*declared, *(f"SimpleNamespace({fields})" for fields in made_up)]
    if need.members and not re.search(r"\b(int|Size)\b|size|shape", f"{need.annotation} {need.name}"):
        return [f"({', '.join(values)},)" for values in each(need.members)]
    return []


def _tensors(need: Need, setting: Setting) -> list[str]:
    name, annotation, shape = need.name, need.annotation, setting.shape
    is_named_so = any(pattern.search(name) for pattern in (_TENSOR, _TARGET)) and not _is_number(name)
    is_used_so = bool({"shape", "size", "view", "dim", "dtype", "float"} & set(need.attributes))
    if not ("Tensor" in annotation or (not annotation and not setting.is_constructor and (is_named_so or is_used_so))):
        return []
    if setting.is_constructor:  # Weights or counts, as a rule, with one for each class.
        return [f"torch.ones({shape[-1]})", f"torch.rand({shape[-1]}, {shape[-1]})", f"torch.ones({_sizes(shape)})"]
    rows = dict.fromkeys([(BATCH,), shape[:-1] or shape, (BATCH, *shape[2:]), (BATCH, LENGTH), shape])
    if _TARGET.search(name):
        labels, alike = [f"torch.randint(2, {row})" for row in rows], [f"torch.rand({_sizes(shape)})"]
        takes_labels = _TAKES_LABELS.search(setting.text) or "label" in name or "Long" in annotation
        found = [*labels, *alike] if takes_labels else [*alike, *labels]
        found += [f"torch.rand({_sizes(size)})" for size in ((BATCH,), (BATCH, 1), *setting.shapes)]
    elif "mask" in name:
        masks = [(BATCH, LENGTH), *rows, (BATCH, 1, LENGTH, LENGTH), (LENGTH, LENGTH)]
        found = [f"torch.ones({_sizes(size)}{kind})" for size in masks for kind in ("", ", dtype=torch.bool")]
        found += ["None", *(f"torch.rand({_sizes(size)})" for size in (shape, *setting.shapes))]
    else:
        whole = [
            f"torch.randint({min(setting.vocabulary or 2, 100)}, {row})"
            for row in ((BATCH, LENGTH), (1, LENGTH), *rows)
        ]
        is_whole = _IDS.search(name) or re.search("Long|Int", annotation) or (setting.vocabulary and len(name) < 4)
        found = [*whole, *_floats(need, setting)] if is_whole else [*_floats(need, setting), *whole[:2]]
    if re.match(r"(Optional\[)?(list|tuple|sequence)", annotation, re.IGNORECASE):
        return [f"[{', '.join([value] * count)}]" for value in found for count in (2, 1, 3, 4)]
    return list(dict.fromkeys(found if annotation else _in_lists(need, found)))


def _floats(need: Need, setting: Setting) -> list[str]:
    grad = ", requires_grad=True" if setting.requires_grad else ""
    documented = documented_shape(need.name, setting.text, setting.shape[-1])
    shapes = dict.fromkeys([*filter(None, [documented]), setting.shape, *setting.shapes])
    first, *others = (f"torch.randn({_sizes(shape)}{grad})" for shape in shapes)
    if re.search(r"log_?(p$|prob)", need.name):
        return [f"{each}.log_softmax(-1)" for each in (first, *others)]
    if "prob" in need.name:
        return [f"{each}.softmax(-1)" for each in (first, *others)]
    positive = first.replace("randn", "rand")
    if re.search("box|roi", need.name):  # A box's corners rise along the last axis.
        corners = (f"torch.randn({BATCH}, 4{grad})", first, *others)
        return [f"{each.replace('randn', 'rand')}.cumsum(-1)" for each in corners[bool(documented) :]]
    changeable = [f"{first}.clone()"] if grad else []  # A leaf cannot be changed in place.
    return [first, positive, *changeable, *others]


def _is_number(name: str) -> bool:
    return bool(re.search(r"^(n|num)_|_(dim|size|len|idx|channels)$", name) or _FLAG.search(name))


def _plain(need: Need, setting: Setting) -> list[str]:
    name, width = need.name, setting.shape[-1]
    words = set(re.findall(r"\w+", need.annotation))
    choices = need.choices or (setting.choices.get(name, ()) if words <= {"str"} and not _PLACE.search(name) else ())
    if literals := re.findall(r"'[^']*'", need.annotation if "Literal" in words else "") or [*map(repr, choices)]:
        return literals
    if "bool" in words or (not words and _FLAG.search(name)):
        return ["True", "False"]
    if words & {"dict", "Dict", "Mapping"} and "Tensor" not in words:
        return ["{}"]
    if "device" in words or name == "device":
        return ["torch.empty(0).device"]
    if "dtype" in words or name == "dtype":
        return ["torch.float32"]
    if ("float" in words and "int" not in words) or (not words and _FRACTION.search(name)):
        numbers = ["1.0", "0.1"] if _ONE.search(name) else ["0.1", "1.0"]
    elif words and "int" not in words and not _SEQUENCE.fullmatch(need.annotation):
        return []
    else:
        by_name = ((_INDEX, 0), (_COUNT, 2), (re.compile("kernel"), 3), (_ONE, 1), (_GRID, GRID), (_SIZE, width))
        usual = next((size for pattern, size in by_name if pattern.search(name)), width if words else None)
        if usual is None:
            return []
        numbers = [str(size) for size in dict.fromkeys([usual, width, 1, 2, GRID, 3, LENGTH])]
    declared = len(need.members) or len(re.findall(r"\b(?:int|float)(?=[,\]])", need.annotation))
    counts = dict.fromkeys([max(declared, 2), 2, 4, 3, 1])
    lists = [f"[{', '.join([number] * count)}]" for number in numbers[:4] for count in counts]
    is_list = _SEQUENCE.match(need.annotation.removeprefix("Optional[")) or need.members
    if is_list and _ORDER.search(name):
        return ["[1, 0]", "[0, 2, 1]", "[0, 2, 3, 1]", *lists]
    return [*lists, *numbers] if is_list else [*numbers, *lists[:3]]


def _built(need: Need, setting: Setting) -> list[str]:
    """Layers, their classes, and instances of the file's own classes."""
    width, annotation = setting.shape[-1], need.annotation
    classes = {name: each for name, each in setting.namespace.items() if isinstance(each, type)}
    words = [word for word in re.findall(r"\w+", annotation) if word in classes and not _is_abstract(classes[word])]
    is_factory = re.search(r"Callable|[Tt]ype\b", annotation) or (not annotation and _LAYER_CLASS.search(need.name))
    if is_factory:
        usual = ["BatchNorm2d", "LayerNorm"] if "norm" in need.name else ["ReLU"] if "act" in need.name else []
        layers = [*words, *(f"torch.nn.{name}" for name in (*usual, "Identity", "Conv2d", "Linear"))]
        makes_layers = re.search(r"Module|[Tt]ype\b", annotation) or _LAYER_CLASS.search(need.name)
        return [*layers, _FIRST_ARGUMENT] if makes_layers or usual else [_FIRST_ARGUMENT, *layers]
    if words and setting.depth < _DEEPEST:
        if issubclass(kind := classes[words[0]], enum.Enum):
            return [f"{words[0]}.{member.name}" for member in kind]
        inner = replace(setting, owner=kind, is_constructor=True, configs={}, depth=setting.depth + 1)
        try:
            needs = [each for each in needs_of(kind) if not each.is_optional]
        except (TypeError, ValueError):
            return []
        call = f"{words[0]}({spell(needs, [values_for(each, inner)[0] for each in needs])})"
        return [f"[{call}]" if _SEQUENCE.match(annotation) else call]
    if "Module" in annotation or re.search(r"(model|net|module|encoder|decoder|backbone|fn)$", need.name):
        return [f"torch.nn.Linear({width}, {width})", "torch.nn.Identity()", f"torch.nn.Conv2d(3, {width}, 3)"]
    return [_FIRST_ARGUMENT] if re.search(r"(func|function|callback)$", need.name) else []


def _is_abstract(kind: type) -> bool:
    return kind is nn.Module or kind.__module__ in ("typing", "collections.abc")


def _sizes(shape: Shape) -> str:
    return ", ".join(map(str, shape))
