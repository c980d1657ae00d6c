import torch
from torch import nn


class Adapted(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.down, self.up = nn.Linear(16, 4), nn.Linear(4, 16)

    def forward(self, x):
        h = self.base(x)
        with torch.no_grad():
            delta = self.up(self.down(h).relu())
        return h + delta


def pretrain(model):
    """Stands in for loading a checkpoint."""
    for module in model.modules():
        if not list(module.children()):
            module.load_state_dict(module.state_dict())
    return model.requires_grad_(False)


def frozen():
    return pretrain(nn.Sequential(nn.Linear(16, 16), nn.LayerNorm(16)))


model = nn.ModuleDict({"embeddings": frozen(), "encoder": nn.Sequential(*(Adapted(frozen()) for _ in range(12)))})
model.classifier = nn.Linear(16, 2)
model.pooler = nn.Linear(16, 16)
optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.01)
for _ in range(3):
    logits = model.classifier(model.encoder(model.embeddings(torch.randn(4, 16))))
    loss = nn.functional.cross_entropy(logits, torch.tensor([0, 1, 0, 1]))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
