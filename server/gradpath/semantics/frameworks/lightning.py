"""Lightning modules, with automatic or manual optimisation, and Fabric."""

from gradpath.semantics.frameworks import Framework, Role

FRAMEWORK = Framework(
    names={Role.AUTOMATIC_MODULE: "*.LightningModule"},
    methods={
        Role.BACKWARD: "manual_backward backward",
        Role.CLIP: "clip_gradients",
        Role.PREPARE: "setup_module setup_optimizers setup_dataloaders",
        Role.READER: "log log_dict print",
    },
    loss_methods="training_step",
    stubs={
        "lightning_loop.LightningModule": "lightning.LightningModule pytorch_lightning.LightningModule",
        "lightning_loop.Trainer": "lightning.Trainer pytorch_lightning.Trainer",
        "lightning_loop.Fabric": "lightning.Fabric lightning_fabric.Fabric",
    },
)
