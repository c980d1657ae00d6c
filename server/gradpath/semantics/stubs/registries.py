"""The `Registry` of fvcore, detectron2 and the OpenMMLab packages."""

from typing import Any


class Registry:
    def __init__(self, *_: Any, **__: Any) -> None:
        self.members: dict[str, Any] = {}

    def register(self, obj: Any = None) -> Any:
        return self.register_module(module=obj)

    def register_module(self, name: Any = None, force: Any = False, module: Any = None) -> Any:
        def add(member: Any) -> Any:
            self.members[name or member.__name__] = member
            return member

        return add if module is None else add(module)

    def get(self, name: str) -> Any:
        return self.members[name]

    def build(self, cfg: Any, *_: Any, **__: Any) -> Any:
        return self.members[cfg["type"]](**cfg)
