"""What Lightning does with a module. Like every stub, this is interpreted and never imported."""

from typing import Any

from torch import nn


class LightningModule(nn.Module):
    automatic_optimization = True

    def setup(self, stage: str) -> None: ...

    def configure_model(self) -> None: ...

    def on_fit_start(self) -> None: ...

    def on_train_start(self) -> None: ...

    def on_train_epoch_start(self) -> None: ...

    def on_train_batch_start(self, *_: Any) -> None: ...

    def on_train_batch_end(self, *_: Any) -> None: ...

    def on_train_epoch_end(self, *_: Any) -> None: ...

    def freeze(self) -> None:
        self.requires_grad_(False)
        self.eval()

    def unfreeze(self) -> None:
        self.requires_grad_(True)
        self.train()


class Trainer:
    def __init__(self, *_: Any, callbacks: Any = None, **__: Any) -> None:
        self.callbacks = callbacks

    def fit(self, model: Any, *_: Any, **__: Any) -> None:
        self.model, model.trainer = model, self
        model.setup("fit")
        model.configure_model()
        optimizers = model.optimizers()
        model.on_fit_start()
        model.on_train_start()
        model.on_train_epoch_start()
        for index, batch in enumerate(self.train_dataloader):  # type: ignore[attr-defined]
            model.on_train_batch_start(batch, index)
            if not model.automatic_optimization:
                model.training_step(batch, index)
            elif isinstance(optimizers, list):
                for number, optimizer in enumerate(optimizers):
                    _optimise(model.training_step(batch, index, number), optimizer)
            else:
                _optimise(model.training_step(batch, index), optimizers)
            model.on_train_batch_end(None, batch, index)
        model.on_train_epoch_end()

    def test(self, *_: Any, **__: Any) -> None: ...

    validate = predict = save_checkpoint = test


def _optimise(result: Any, optimizer: Any) -> None:
    if result is not None:
        optimizer.zero_grad()
        (result["loss"] if isinstance(result, dict) else result).backward()
        optimizer.step()


class Fabric:
    def launch(self, function: Any = None, *arguments: Any, **keywords: Any) -> None:
        if function is not None:
            function(self, *arguments, **keywords)

    def setup(self, module: Any, *optimizers: Any, **_: Any) -> Any:
        return (module, *optimizers) if optimizers else module
