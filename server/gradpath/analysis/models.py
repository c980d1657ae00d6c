"""Every model of a library's function or method, in one registry for each kind."""

from gradpath.analysis.python.stdlib import iteration, types
from gradpath.analysis.python.wiring import configs, lookups, settings
from gradpath.analysis.state.machine import Models
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.torch.autograd import backward, checkpoints, grad_mode
from gradpath.analysis.torch.modules import copying, hooks, methods, reflection
from gradpath.analysis.torch.optim import scalers
from gradpath.analysis.torch.symbols import containers, tensor_methods, training_methods
from gradpath.analysis.torch.tensors import constructors, numeric

MODELS = Models(
    functions=Registry(
        iteration.FUNCTIONS,
        types.FUNCTIONS,
        backward.FUNCTIONS,
        checkpoints.FUNCTIONS,
        grad_mode.FUNCTIONS,
        copying.FUNCTIONS,
        reflection.FUNCTIONS,
        scalers.FUNCTIONS,
        constructors.FUNCTIONS,
        numeric.FUNCTIONS,
    ),
    wiring=Registry(settings.FUNCTIONS, configs.FUNCTIONS, lookups.FUNCTIONS),
    module_methods=Registry(hooks.MODULE_METHODS, methods.MODULE_METHODS),
    symbol_methods=Registry(containers.SYMBOL_METHODS, tensor_methods.SYMBOL_METHODS, training_methods.SYMBOL_METHODS),
)
