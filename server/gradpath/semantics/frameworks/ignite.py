"""PyTorch-Ignite."""

from gradpath.semantics.frameworks import Framework

FRAMEWORK = Framework(stubs={"ignite_loop.Engine": "ignite.Engine"})
