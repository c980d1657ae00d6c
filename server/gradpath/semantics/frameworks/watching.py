"""gradpath's own Python interface, which leaves a model as it was, and so must not hide a fault from the check."""

from gradpath.semantics.frameworks import Framework, Role

FRAMEWORK = Framework(names={Role.READER: "gradpath.watch gradpath.trace"})
