"""What the user's own names say about a value's role. They only ever excuse a cut."""

from __future__ import annotations

import re

AIM = re.compile(
    r"(^|[._])(targets?|tgt|teacher|labels?|baseline|old|prev|ref|reference|next|goal|pseudo|momentum|ema|gt|frozen"
    r"|fixed|backup|bootstrap)($|[._\d\[])",
    re.IGNORECASE,
)
"""Something that training moves toward, and that is not meant to move."""
PRETRAINED = re.compile(
    r"backbone|pretrained|vgg|inception|lpips|perceptual|extractor|reservoir|random|prior", re.IGNORECASE
)
LOSS_LIKE = re.compile(r"loss|penalt|(^|_)(reg|kld?|cost|nll|mse|term)($|_|ular)|entropy|objective", re.IGNORECASE)
COEFFICIENT = re.compile(
    r"weight|lamb|lmbd|alpha|beta|gamma|coef|scale|strength|factor|temp|ratio|rate|(^|[._])(w|mu|c|n|k|eps)($|_|\d)|num_",
    re.IGNORECASE,
)
EVALUATION = re.compile(r"eval|valid|(^|[._])(val|test|log)(_|$)|predict|infer|metric|report", re.IGNORECASE)
JUDGE = re.compile(r"critic|discrim|judge|scorer|reward|victim|oracle|simulat|dynamics|surrogate", re.IGNORECASE)
GENERAL_OPTIMIZER = re.compile(r"(self\.)?_?(opt|optim|optimi[sz]er|solver|sgd|adamw?)$", re.IGNORECASE)
"""The whole name of an optimizer that is not named for one part."""
