"""What torch and its neighbours do. Importing this fills the machine's tables."""

from gradpath.analysis.library import (  # noqa: F401
    autograd,
    checkpoints,
    construction,
    constructors,
    copying,
    distributions,
    externals,
    grad_mode,
    module_hooks,
    module_methods,
    modules,
    numeric,
    optimizers,
    reflection,
    scalers,
    symbol_attributes,
    symbols,
    tensor_methods,
    training_methods,
    unknown_containers,
)
