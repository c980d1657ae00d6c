"""Every guess that gradpath makes from a name or from the look of the text, each with its reason.

A guess is evidence, never proof. Some say what an unknown object is, some excuse a cut, and some are what makes a
warning possible, such as that a variable holds a loss. The interpreter imports this module too.
The probe cannot, so the names from which it makes up arguments are in its `calling/synthesis.py`.
"""

from __future__ import annotations

import re
from functools import cached_property, lru_cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class _Loose:
    """A pattern that ignores case. Its answers are kept, since such a search is slow and names repeat."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self.search = lru_cache(maxsize=1024)(lambda text: self._compiled.search(text))

    def match(self, text: str) -> re.Match[str] | None:
        return self._compiled.match(text)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._pattern, re.IGNORECASE)


# What an undefined name is.

CONVENTIONAL_IMPORTS = {
    "torch": "torch",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "np": "numpy",
    "optim": "torch.optim",
    "autograd": "torch.autograd",
    "Variable": "torch.autograd.Variable",
    "math": "math",
}
"""Fragments are pasted without their imports, and nearly everyone spells these alike."""
PACKAGE_NAMES = frozenset({*CONVENTIONAL_IMPORTS, "th"})
"""A chain of calls that starts at one of these starts at a package, and not at a variable."""
TORCH_MARKS = ("torch", "nn.", "def forward", ".backward(")
"""A file without any of these most likely has no tensors, whatever its methods are called."""

# Whether an unknown object is a tensor.

TELLING_METHODS = _words("""
    masked_fill masked_fill_ masked_scatter masked_select unsqueeze unsqueeze_ squeeze_ permute contiguous softmax
    log_softmax sigmoid clamp clamp_ clamp_min clamp_max div div_ mul mul_ add_ sub_ copy_ index_select index_add
    index_fill index_copy index_put scatter_add scatter_ scatter_add_ repeat_interleave expand_as view_as type_as
    narrow argmax argmin topk nelement numel matmul bmm mm addmm addcmul addcdiv rsqrt new_zeros new_ones
    new_full new_tensor retain_grad resize_as_ nan_to_num zero_ fill_ uniform_ normal_ unflatten movedim
""")
"""Hardly anything but a tensor has these."""
UNMISTAKABLE_METHODS = _words(
    "masked_fill masked_scatter unsqueeze log_softmax index_fill index_add scatter_add type_as"
)
"""No other common library has these, so they mean a tensor even in a file with no other sign of torch."""
AMBIGUOUS_METHODS = _words("""
    add sub split sort select put take scatter gather log resize values indices new set_ index count copy apply_
    map_ type update diff filter all any random_ flip crop rename align_to dist stft histogram outer equal fix
    register_hook pow clone item data real round var
""")
"""Other common objects have these too, with other meanings, so they say nothing."""
FOREIGN_METHODS = _words("""
    add sort select put take scatter gather log resize indices new set_ apply_ map_ all any flip dist fix align_to
    split solve t
""")
"""On an object of unknown type, these are more likely something other than the tensor method."""
SHAPING_METHODS = _words("view reshape transpose squeeze")
"""These are pure for arrays too, and rare elsewhere."""
TENSOR_ATTRIBUTES = _words("weight bias logits last_hidden_state pixel_values input_ids loss grad")
"""Layers, batches and the outputs of models hold tensors under these names."""
TENSOR_RESULTS = _words("generate forward log_prob rsample")
"""Models and distributions return tensors from these methods."""
METADATA_ATTRIBUTES = _words("shape dtype device ndim is_cuda layout training in_features out_features")
"""On a tensor or a layer these hold no tensor, and other objects seldom have them."""
RECURRENT_STATE = re.compile(r"hidden|state|loss|memory|(^|\.)[hc]x?$")
"""Other objects have a `detach` too, but what is carried between steps is a tensor."""

# What else an unknown object is.

LOSS = _Loose(r"loss(?!_?(fn|func|weight|scale|type|name|coef|meter|hist|list|dict|log))|^(cost|objective)$")
"""A loss is nearly always called one, while its function, weight and log only have the word in their names."""
CRITERION = _Loose(r"crit(erion)?($|_)|loss_?(fn|func|function|fct)$|^(mse|bce|l1|ce|xent)(_loss)?$")
"""A loss function has no weights, and its later arguments are targets."""
MODEL = _Loose(r"model|net$|^net|network|encoder|decoder|backbone|generator|discriminator|critic|(?<!f)actor")
"""A model returns tensors, and has weights even if it was loaded as data is."""
OPTIMIZER = re.compile(r"(^|_)(opt|optim|optimi[sz]er|solver|sgd|adamw?)(_|$|\d|[A-Z])|ptimi[sz]er(?!s)")
"""Environments and schedulers have a `step` too, and only an optimizer's applies gradients."""
SCHEDULER = _Loose(r"sched|^lr_|_lr$")
"""A scheduler's `step` touches no gradient."""
SCALER = _Loose(r"scaler$")
"""A GradScaler's `step` steps the optimizer that it is given."""
LOADER = _Loose(r"loader|dataset|batches|_dl$|^dl$|^batch$")
"""Data has no graph."""
SETTINGS = _Loose(r"^_?(args|opts?|options|cfg|conf|config|hparams|flags|settings|device|dtype)$|_(config|cfg)$")
"""Settings hold no tensor with a graph."""
LABEL = _Loose(r"^(labels?|targets?|y|y_true|gt|idx|indices|lengths?|(\w+_)?(mask|ids|labels|idx))$")
"""Labels, masks and indices have no graph, so cutting one loses nothing."""
WHOLE_LOSS = re.compile(r"(total_)?loss")
"""A value with this name is meant for training, and no figure beside it."""
MAIN_LOSS = _Loose(r"loss|objective|cost|elbo|nll|surrogate")
"""A backward call from a value with such a word in its name may well be the one that was meant."""
TRAINER = _Loose(r"trainer$")
"""`train` alone is also how a module is put in training mode. Beside such a name, it starts training."""
PARAMETER_LISTING = re.compile(r"parameters$")
"""A generator that draws on such a name lists parameters, and runs out as `parameters()` does."""
CLASS = re.compile(r"[A-Z]")
"""By convention, a name that starts with a capital is a class's."""
TENSOR_CLASS = re.compile(r"Tensor|Variable|Param")
"""Another library's class of such a name may be a kind of tensor."""
MODULE_BASE = re.compile(r"PreTrainedModel$")
"""Each architecture of transformers has a base class of such a name, which builds no layer."""
PRETRAINED_CLASS = re.compile(r"(Model\w*|For[A-Z]\w+)$")
"""Tokenizers and configs have a `from_pretrained` too, and only such a class gives a model."""
LOADING = "load"
"""Such a function may return a whole model, whatever it is given."""
OPTIMIZER_CLASS = re.compile(r"^(Fused|Paged|R|N)?(Adam|SGD|RMSprop|Lion|Lamb$|LAMB|Ada(grad|delta|factor|max))")
"""Other packages name their optimizers after the algorithm, and take the parameters first."""
SCHEDULER_CLASS = re.compile(r"(?i:sched)|LR$")
"""A scheduler is given the optimizer, and never steps or clears it."""
LAYER_FACTORY = _Loose(r"block|layer|conv|linear|mlp|attn|attention|stage|head|norm|module|cell")
"""A constructor that calls such a name, with no tensor, is building a submodule."""
MISSPELT_FLAG = _Loose(r"(?!requires_grad_?$)re?q(ui|iu|u)r?e?[sd]?_?grad(s|ient|ients)?_?$")
"""An attribute this close to `requires_grad` was meant to be it."""

# What code that is not followed does.

TRAINING_ACTION = _Loose(r"step|optim|backward|backprop|zero|clear|grad|update|train|fit|freez")
"""An unknown method can reach all that its object holds, but seldom does unless its name says so."""
REPORTING_METHOD = _Loose(r"^_?(log|print|plot|report|display|show)_(?!and_)")
"""`log_training` and `plot_gradients` tell of training, and take no part in it."""
UPDATE = "update"
"""Meters, progress bars and dictionaries have this method too, and it trains nothing there."""
TRAINING_METHODS = _words("step zero_grad backward")
"""These are called for their effect, so a notebook does not end a cell with one to show its value."""
SWITCHES = _words("set_grad_enabled")
"""Nor does it with one of these, although they return something."""
STEERS_TRAINING = re.compile(r"\.(step|zero_grad|backward)\b|\.grad(\.data)?( *=[^=]|\.zero_)")
"""A callback with this text takes part in training, at a time that is not known."""
READS_GRADIENTS = re.compile(r"\.grad\b")
"""A callback with this text may put gradients to use. Only a whole program is worth running it for."""
CLEARS_GRADIENTS = re.compile(r"zero_grad|\.grad(\.data)?(\.zero_\(| *= *None)")
"""An optimizer whose `step` has one of these clears by itself."""
SETS_STATE = re.compile(
    r"\.train\(|\.inplace\b|\.(reset(?!_param)|detach)\w*\(\)|\A\s*def \w*(reset|detach)_?(state|hidden|mem)"
)
"""A function for `apply` that has one of these may put right how a layer runs, or the state that it carries."""
SETS_FLAGS = re.compile(r"requires_grad")
"""Most functions given to `Module.apply` only initialise weights, and are not worth following into every layer."""
TOUCHES_GROUPS = re.compile(r"params")
"""Code that reads `param_groups` without this word beside it only reads or sets a rate."""
REPLACES_IN_GROUP = re.compile(r"""\[["']params["']\]\[\w+\] *=[^=]""")
"""Further from `param_groups`, only a write to a group's tensors counts."""
LOADS_OPTIMIZER = _Loose(r"opt\w*\.load_state_dict")
"""Weights that are loaded beside such a call were trained by this same program."""
GIVES_WEIGHTS = _Loose(r"load|init|restor|resum|train|fit|copy|transfer|sync|peft|convert|checkpoint|attr|vars|weight")
"""A library's function that is given a model only inspects or wraps it, unless its name says otherwise."""
GRAD_MODE_DECORATOR = re.compile(r"grad|inference")
"""A decorator that switches gradients off says so, even under an alias."""
SWITCHES_GRAD_MODE = re.compile(r"no_grad|grad_enabled|enable_grad|inference_mode")
"""A context manager without one of these leaves the grad mode alone."""
REGISTERING_DECORATOR = re.compile(r"regist")
"""A class's decorator nearly always returns the class, so only one that records it is worth running."""
EXPECTS_ERROR = _Loose(r"raises")
"""A test's `pytest.raises` or `assertRaises` block goes wrong on purpose."""
DELEGATES_BACKWARD = re.compile(r"ctx\.\w+\.backward\(|return \(?\w+\.\w+\.backward\([^)]")
"""A custom Function that hands its gradient to some object's `backward` gives that method a caller."""
UPSTREAM_GRADIENT = _Loose(r"grad|^ctx$|^d_?(out|y|l)")
"""A `backward` with such a parameter expects autograd to call it. Others run a flow or a sequence in reverse."""

FORGETFUL_DECORATOR = re.compile(r"^(torch\.|staticmethod$|classmethod$|property$)|autocast|no_grad|fp(16|32)")
"""These keep no result for the next call."""
MODEL_DETAIL = re.compile(r"(_features|dims?|sizes?|channels|planes|config|cfg|device|dtype)$|^(num|n)_")
"""An attribute of a library's model that is no layer."""
COMMAND_DECORATOR = re.compile(r"^(main|automain|command|option|argument|record|capture|configurable)$")
"""Such a decorator supplies a function's arguments, and leaves the grad mode alone."""

# How a project is wired.
REGISTRY = _Loose(r"regist")
"""Other files add to such a table when they are imported."""
CONFIG_FILE = _Loose(r"conf|cfg|hparam|hps|hyper|setting|(?<![a-z])opt")
"""Most JSON is data, and a program's settings say what they are."""
SELECTOR = _Loose(r"model|arch|net|method|algo|approach|loss|task|mode|train|agent|polic|config|module|member|entry")
"""Such a setting chooses which code is trained, so its other values are worth a run."""
SCAFFOLDING = _Loose(r"base|abstract|util|common|block|layer|config")
"""Such a module or class is seldom the one that a setting selects."""
DATASET_CLASS = re.compile(r"(Dataset|Folder|Sampler|DataLoader|DataModule)$")
"""What inherits from such a class yields data, which has no graph."""
PREPARES_DATA = _Loose(r"loader|dataset|transforms?(_|$)|augment|tokeniz|logger|logging|collat")
"""Such a function or class has no part in training, unless it is given a model or a graph."""
LOADING_METHOD = re.compile(r"^(from_pretrained|load_from_checkpoint)$")
"""Such a method of a library's base class builds the model, with weights that were trained."""
ABSTRACT = re.compile(r"@(abc\.)?abstractmethod|raise NotImplementedError")
"""A class with this text leaves part of its work to a subclass."""
BUILDS_LAYER = re.compile(r"\bnn\.[A-Z]\w*\(")
"""A method with this text builds a layer, so it matters when the method is called."""
BUILDS = re.compile(r"\b[A-Z]\w*\(")
"""A function with this text makes an object of some class."""
COMPUTES = re.compile(r"\b(torch|F)\.(?!load|device)[a-z_]+\(")
"""A function with this text works on tensors."""
BUILDS_PARTS = re.compile(r"^_?(set_?up|build|init|create|make|configure|define|prepare)")
"""Such a method is called once, before training, by whoever made the object."""
KEEPS_TENSORS = _Loose(r"hook|append|put|push|store|save_for|register|send|^$|^(?-i:[A-Z])|__")
"""Where a program calls backward itself, other code that is given a tensor only logs it, unless it is named so."""
CHOOSES_WEIGHTS = re.compile(r"pretrained|weights|checkpoint")
"""A library's model is random unless such an argument is given."""

# What a function or a class is for.

MAIN = "main"
"""A function of this name is a whole program, even if it takes arguments."""
TAKES_TENSOR_FIRST = "forward"
"""The first argument of such a method is nearly always a tensor."""
TAKES_SETTINGS = "__init__"
"""The `*args` and `**kwargs` of such a method are settings, with no graph."""
CONTEXT = "ctx"
"""A function whose first parameter has this name belongs to a custom Function, and is autograd's to call."""
TRAINING_CALL = re.compile(r"(main|train|fit|run|learn)(_\w+)?$")
"""A script whose top level calls such a function may train in another file."""
TRAINING_CODE = [
    # Each is a pattern of its own, since one that starts with a literal is searched for many times faster.
    re.compile(pattern)
    for pattern in (
        r"\.backward\(",
        r"manual_backward\(",
        r"optim\.[A-Z]",
        r"\.step\(\)(?<!self.step..)",
        r"zero_grad\((?!self[,)])",
        r"training_step",
        r"compute_loss",
        r"autograd\.grad\(",
        r"Trainer\(",
    )
]
"""Code without any of these trains nothing itself, so its submodules are not worth building."""
LOSS_CLASS = re.compile(r"Loss|Criterion")
"""The `forward` of such a class returns a loss."""
SETS_UP = re.compile(r"init|reset|repr")
"""Such a method uses a layer without training it."""
EVALUATION_FUNCTION = _Loose(r"eval|valid|(^|_)val(_|$)|test|predict|infer|metric|score|(^|_)log(_|$)|report")
"""A loss that such a function returns is only reported."""
SEARCH = re.compile(r"decode|viterbi|search")
"""A method of this name may give plain labels."""
POLICY = re.compile(r"(?i)policy|(?<!f)actor|agent")
"""Such a module's sample is an action, which needs no graph."""
DATA_LOADER = re.compile(r"(?i)loader")
"""A loop over one of these takes a batch in each round."""
TEST_OR_BENCHMARK = re.compile(r"^test(?!$|_step$)|(?i:bench|warm_?up|profil|timeit|speed_?test|throughput)")
"""These call operators to see that they work, or how fast. A bare `test` is a training script's evaluation."""
TEST_FILE = re.compile(r"^test_.*\.py$|_test\.py$")
"""pytest and unittest collect files that are named so."""
TEST_FUNCTION = re.compile(r"test_(?!step$|epoch|dataloader$)")
"""They call these. Lightning's hooks are named alike."""
CLOCKS = _words("time time_ns perf_counter perf_counter_ns monotonic process_time default_timer now elapsed_time")
"""A function that calls one of these measures how long something takes."""
TIMED_CODE = re.compile(r"synchronize\(")
"""A function that waits for the GPU is timing the operators whose results it drops."""

# What the author meant.

TARGET = _Loose(
    r"(^|[._])(targets?|tgt|teacher|labels?|baseline|old|prev|ref|reference|next|goal|pseudo|momentum|ema|gt|frozen"
    r"|fixed|backup|bootstrap|returns)($|[._\d\[])"
)
"""Training moves toward such a value, which is not meant to move. So a cut there is excused."""
AT_REST = _Loose(
    r"teacher|pretrained|frozen|fixed|(^|_)ema($|_)|momentum|reservoir|random|prior|vgg|inception|lpips|perceptual"
    r"|target$|target_?(net|model|enc|critic|actor|q|proj)"
)
"""Such a part is left as it is on purpose, and may get its weights in a way that is not followed."""
BACKBONE = _Loose(r"backbone|extractor")
"""Such a part is often loaded by whoever builds the model."""
JUDGE = _Loose(r"critic|discrim|judge|scorer|reward|victim|oracle|simulat|dynamics|surrogate")
"""Such a model scores another's output, and is often trained elsewhere."""
LOSS_TERM = _Loose(r"loss|penalt|(^|_)(reg|kld?|cost|nll|mse|term)($|_|ular)|entropy|objective")
"""Where no backward call is in sight, only its name says that a value is meant to train something."""
FILLS_WEIGHTS = re.compile(r"(zeros|ones|constant)_?\([\w.]*\.weight|\.weight(\.data)?\.(zero|fill)_")
"""An initialiser that sets weights to a constant is worth following into each layer."""
DRAWS_WEIGHTS = re.compile(r"(normal|uniform|orthogonal)_?\([\w.]*\.weight|\.weight(\.data)?\.(normal|uniform)_")
"""One that draws them at random is worth it only where weights have been loaded."""
MAIN_LAYERS = re.compile(r"isinstance\(.*(Linear|Conv)|find\(.(Linear|Conv)")
"""One that picks these layers reaches most weights of a library's model."""
SHORT_SPELL = _Loose(r"loader|batch|step|(?<![a-z])iter(?!tools)|episode")
"""One round of a loop over such things is soon over, unlike an epoch."""
UPDATING = _Loose(r"update|adapt|inner")
"""Such a function takes a few steps, and is called many times in one training."""
LOSS_CODE = _Loose(r"(^|_)loss(es)?($|[._])|(?-i:Loss$)|criterion|perceptual")
"""A network in a file or class of such a name judges a model's output, and no optimizer holds it."""
WARM_UP = _Loose(r"warm")
"""Such a scheduler runs only at the start, so another on the same optimizer is no spare."""
SEQUENCE_LENGTH = _Loose(r"seq|sent|words|tokens|steps")
"""A size with such a name counts time, and not samples."""
EPOCH = "epoch"
"""The variable of a loop over epochs."""
EPOCHS = _Loose(r"epoch")
"""A schedule's length is in the unit that its arguments name."""
BATCHES = _Loose(r"len\(|steps|iter|batches|per_|epoch_(size|len)")
"""Epochs times the length of one are batches."""
PENALTY = _Loose(r"loss|penalt|(^|_)reg($|_|ular)")
"""Such a term is meant to train something. An entropy or a normaliser may well be a constant."""
SCORE = _Loose(
    r"(^|[._\['\"])(acc|accuracy|f1|auc|auroc|iou|miou|dice|map|bleu|psnr|precision|recall|reward)($|[\W_\d])"
)
"""More of such a metric is better."""
COEFFICIENT = _Loose(
    r"^(?!.*(log_|_log$)).*(weight|lamb|lmbd|alpha|beta|gamma|coef|scale|strength|factor|temp|ratio|rate|num_)"
    r"|(^|[._])(w|mu|c|n|k|eps)($|_|\d)"
)
"""Such a factor weighs a term, and is not meant to get its gradient. One that is kept as a logarithm is learnt."""
ONLY_REPORTED = _Loose(r"eval|valid|(^|[._])(val|test|log)(_|$)|predict|infer|metric|report")
"""A loss or an entry with such a name is measured, and not trained on."""
OPTIMIZER_OF_A_PLAYER = _Loose(r"(^|[._])(g|gen\w*|actor|policy|pi|attack\w*)($|_|opt)|(?-i:[a-z]G$)")
"""Such an optimizer trains one player, against a judge that is trained elsewhere."""
