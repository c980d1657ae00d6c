"""The Trainer of transformers, with the methods that subclasses override."""

from typing import Any

import torch


class Trainer:
    def __init__(self, model: Any = None, args: Any = None, *_: Any, optimizers: Any = (None, None), **__: Any) -> None:
        self.model = self.model_wrapped = model
        self.args = args
        self.optimizer, self.lr_scheduler = optimizers

    def train(self, *_: Any, **__: Any) -> None:
        self.create_optimizer()
        self.model.train()
        for batch in self.train_dataloader:  # type: ignore[attr-defined]
            self.training_step(self.model, batch)
            self.optimizer.step()
            self.model.zero_grad()

    def create_optimizer(self) -> Any:
        if self.optimizer is None:
            self.optimizer = torch.optim.AdamW(self.model.parameters())
        return self.optimizer

    def create_optimizer_and_scheduler(self, *_: Any, **__: Any) -> None:
        self.create_optimizer()

    def training_step(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        loss = self.compute_loss(model, inputs)
        loss.backward()
        return loss.detach()

    def compute_loss(self, model: Any, inputs: Any, return_outputs: bool = False, **_: Any) -> Any:
        outputs = model(**inputs)
        loss = outputs["loss"] if isinstance(outputs, dict) else outputs[0]
        return (loss, outputs) if return_outputs else loss

    def _prepare_inputs(self, inputs: Any) -> Any:
        return inputs

    def _wrap_model(self, model: Any, *_: Any, **__: Any) -> Any:
        return model
