"""torchvision, timm, and the registries of the detection frameworks."""

from gradpath.semantics.frameworks import Framework, Role

FRAMEWORK = Framework(
    names={Role.MODEL: "timm.create_model timm.models.create_model torchvision.models.*"},
    stubs={
        "registries.Registry": "fvcore.Registry detectron2.Registry mmcv.Registry mmengine.Registry",
        "timm_optim.create_optimizer": "timm.create_optimizer",
        "timm_optim.create_optimizer_v2": "timm.create_optimizer_v2",
        "timm_optim.param_groups": "timm.add_weight_decay timm.param_groups_weight_decay timm.param_groups_layer_decay",
    },
)
