"""torchvision, timm, and the registries of the detection frameworks."""

from gradpath.semantics.frameworks import Framework, Role

FRAMEWORK = Framework(
    names={Role.MODEL: "timm.create_model timm.models.create_model torchvision.models.*"},
    stubs={"registries.Registry": "fvcore.Registry detectron2.Registry mmcv.Registry mmengine.Registry"},
)
