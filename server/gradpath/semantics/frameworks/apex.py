"""NVIDIA's apex, and Horovod."""

from gradpath.semantics.frameworks import Framework, Role

FRAMEWORK = Framework(
    names={Role.IDENTITY: "horovod.torch.DistributedOptimizer apex.parallel.convert_syncbn_model"},
    stubs={f"apex_amp.{name}": f"apex.{name}" for name in ("initialize", "scale_loss", "master_params")},
)
