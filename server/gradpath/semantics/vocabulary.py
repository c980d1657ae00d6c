"""What names say about a value whose type cannot be worked out. Evidence, never proof."""

from __future__ import annotations

import re


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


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
"""What these names mean in a fragment that was pasted without its imports."""

TELLING_METHODS = words("""
    masked_fill masked_fill_ masked_scatter masked_select unsqueeze unsqueeze_ squeeze_ permute contiguous softmax
    log_softmax sigmoid clamp clamp_ clamp_min clamp_max div div_ mul mul_ add_ sub_ copy_ index_select index_add
    index_fill index_copy index_put scatter_add scatter_ scatter_add_ repeat_interleave expand_as view_as type_as
    narrow argmax argmin topk nelement numel matmul bmm mm addmm addcmul addcdiv rsqrt new_zeros new_ones
    new_full new_tensor retain_grad resize_as_ nan_to_num zero_ fill_ uniform_ normal_ unflatten movedim
""")
"""Methods that hardly anything but a tensor has."""

UNMISTAKABLE_METHODS = words(
    "masked_fill masked_scatter unsqueeze log_softmax index_fill index_add scatter_add type_as"
)
"""These mean a tensor even in a file with no other sign of torch."""

TORCH_MARKS = ("torch", "nn.", "def forward", ".backward(")

AMBIGUOUS_METHODS = words("""
    add sub split sort select put take scatter gather log resize values indices new set_ index count copy apply_
    map_ type update diff filter all any random_ flip crop rename align_to dist stft histogram outer equal fix
    register_hook pow clone item data real round var
""")
"""Tensor methods that other common objects have too, with other meanings."""

FOREIGN_METHODS = words("""
    add sort select put take scatter gather log resize indices new set_ apply_ map_ all any flip dist fix align_to
    split solve t
""")
"""On an object of unknown type, these are more likely something other than the tensor method."""

SHAPING_METHODS = words("view reshape transpose squeeze")
"""Pure for arrays too, and rare elsewhere."""

CONVERSIONS = words("to cuda cpu float double half bfloat16 type xpu to_empty")
"""These change a Module in place, and give a new tensor."""

TENSOR_ATTRIBUTES = words("weight bias logits last_hidden_state pixel_values input_ids loss grad")
TENSOR_RESULTS = words("generate forward log_prob rsample")
METADATA_ATTRIBUTES = words("shape dtype device ndim is_cuda layout training in_features out_features")

MISSPELT_FLAG = re.compile(r"(?!requires_grad_?$)re?q(ui|iu|u)r?e?[sd]?_?grad(s|ient|ients)?_?$", re.IGNORECASE)

LOSS = re.compile(r"loss(?!_?(fn|func|weight|scale|type|name|coef|meter|hist|list|dict|log))|^(cost|objective)$", re.I)
CRITERION = re.compile(r"crit(erion)?($|_)|loss_?(fn|func|function|fct)$|^(mse|bce|l1|ce|xent)(_loss)?$", re.I)
MODEL = re.compile(r"model|net$|^net|network|encoder|decoder|backbone|generator|discriminator|critic|actor", re.I)
OPTIMIZER = re.compile(r"(^|_)(opt|optim|optimi[sz]er|solver|sgd|adamw?)(_|$|\d|[A-Z])|ptimi[sz]er(?!s)")
SCHEDULER = re.compile(r"sched|^lr_|_lr$", re.IGNORECASE)
SCALER = re.compile(r"scaler$", re.IGNORECASE)
LOADER = re.compile(r"loader|dataset|batches|_dl$|^dl$|^batch$", re.IGNORECASE)
LAYER_FACTORY = re.compile(r"block|layer|conv|linear|mlp|attn|attention|stage|head|norm|module|cell", re.IGNORECASE)
EVALUATION = re.compile(r"eval|valid|(^|_)val(_|$)|test|predict|infer|metric|score|(^|_)log(_|$)|report", re.I)
BENCHMARK = re.compile(r"bench|warm_?up|profil|timeit", re.IGNORECASE)
SETTINGS = re.compile(
    r"^_?(args|opts?|options|cfg|conf|config|hparams|flags|settings|device|dtype)$|_(config|cfg)$", re.I
)
OPTIMIZER_CLASS = re.compile(r"^(Fused|Paged|R|N)?(Adam|SGD|RMSprop|Lion|Lamb$|LAMB|Ada(grad|delta|factor|max))")
TRAINING_ACTION = re.compile(r"step|optim|backward|backprop|zero|clear|grad|update|train|fit|freez", re.IGNORECASE)
TRAINING_CODE = [
    # One pattern each, since a pattern that starts with a literal is searched for many times faster.
    re.compile(pattern)
    for pattern in (
        r"\.backward\(",
        r"manual_backward\(",
        r"optim\.[A-Z]",
        r"\.step\(\)(?<!self.step..)",
        r"zero_grad\(",
        r"training_step",
        r"compute_loss",
        r"autograd\.grad\(",
    )
]
"""Code without any of these trains nothing itself."""
TRAINING_CALL = re.compile(r"(main|train|fit|run|learn)(_\w+)?$")
LABEL = re.compile(r"^(labels?|targets?|y|y_true|gt|idx|indices|lengths?|(\w+_)?(mask|ids|labels|idx))$", re.IGNORECASE)
STATE = re.compile(r"hidden|state|loss|memory|(^|\.)[hc]x?$")
