"""Real frameworks, on tiny random models."""

import sys

import pytest

from support.running import HEADER, needs, run_file, snapshot, write

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses gloo")

TRAINER = """
    from peft import LoraConfig, get_peft_model
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainerCallback, TrainingArguments

    class Count(TrainerCallback):
        def on_substep_end(self, *args, **kwargs): print("accumulated")
        def on_step_end(self, *args, **kwargs): print("stepped")

    config = BertConfig(vocab_size=32, hidden_size=8, intermediate_size=8, num_hidden_layers=2, num_attention_heads=2)
    model = get_peft_model(BertForSequenceClassification(config), LoraConfig(r=2, task_type="SEQ_CLS"))
    rows = [{"input_ids": torch.randint(1, 32, (6,)), "labels": number % 2} for number in range(64)]
    arguments = TrainingArguments(
        "out", learning_rate=0.01, gradient_accumulation_steps=2, gradient_checkpointing=True,
        per_device_train_batch_size=2, save_steps=1, save_total_limit=1,
        report_to=[], disable_tqdm=True, use_cpu=True,
    )
    Trainer(model=model, args=arguments, train_dataset=rows, callbacks=[Count]).train()
"""
ACCELERATE = """
    from accelerate import Accelerator

    accelerator = Accelerator(gradient_accumulation_steps=25, cpu=True)
    model = nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model, optimizer, loader = accelerator.prepare(model, optimizer, torch.utils.data.DataLoader(torch.rand(400, 2)))
    for batch in loader:
        with accelerator.accumulate(model):
            accelerator.print("batch")
            accelerator.backward(model(batch).square().sum())
            optimizer.step()
            optimizer.zero_grad()
"""
LIGHTNING = """
    import hydra
    import lightning as L

    class Regressor(L.LightningModule):
        def __init__(self, width):
            super().__init__()
            self.body, self.head = nn.Linear(2, width), nn.Linear(width, 1)

        def training_step(self, batch, index):
            return self.head(self.body(batch)).square().mean()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    @hydra.main(version_base=None, config_path=".", config_name="config")
    def main(config):
        model = hydra.utils.instantiate(config.model)
        trainer = L.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=9, enable_progress_bar=False)
        trainer.fit(model, torch.utils.data.DataLoader(torch.rand(4, 2)))

    if __name__ == "__main__":
        main()
"""


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


def run_cleanly(folder, path, **options):
    before = snapshot(folder)
    ran = run_file(folder, path, **options)
    assert (ran.status, ran.faults) == ("stopped", []), ran.output
    assert "could not be followed" not in ran.notes
    assert snapshot(folder) == before
    return ran


@needs("transformers", "peft", "accelerate")
def test_trainer_with_peft_and_gradient_checkpointing(tmp_path):
    write(tmp_path, "out/checkpoint-0/model.safetensors", "precious")
    ran = run_cleanly(tmp_path, write(tmp_path, "main.py", TRAINER, HEADER))
    assert [line for line in ran.output.splitlines() if line in ("accumulated", "stepped")] == [
        *["accumulated", "stepped"] * 2,
        "accumulated",
    ]
    trainable = ("lora_", "modules_to_save")
    for tensor in ran.result.parameters:
        assert tensor.name.startswith("model.base_model.")
        assert tensor.state.value == ("gradient" if any(part in tensor.name for part in trainable) else "frozen")


@posix
@needs("accelerate")
def test_accelerates_launcher_with_accumulation(tmp_path):
    write(tmp_path, "main.py", ACCELERATE, HEADER)
    ran = run_cleanly(tmp_path, "", module="accelerate.commands.launch", arguments=("--cpu", "main.py"))
    assert (ran.output.splitlines().count("batch"), ran.state("model.weight")) == (75, "gradient")


@posix
@needs("lightning", "hydra")
def test_lightnings_ddp_with_hydra(tmp_path):
    write(tmp_path, "config.yaml", "model: {_target_: __main__.Regressor, width: 3}")
    path = write(tmp_path, "main.py", LIGHTNING, HEADER)
    ran = run_cleanly(tmp_path, path, arguments=("model.width=5", "hydra.job.chdir=true"))
    assert ran.result.summary.startswith("4 of 4 parameters got gradients")
    assert ran.tensor("model.body.weight").shape == (5, 2)
    assert "2 processes" in ran.notes
