"""What a run concludes about programs that do not learn, and about healthy ones that look as if they did not."""

from corpus.programs import cases
from gradpath_rules.registry import all_rules
from support.running import run_program
from support.watching import faults, in_process, watch_each

RULES = [
    rule
    for rule in all_rules().values()
    if rule.check_run or rule.code in ("GP410", "GP411", "GP415", "GP510", "GP702")
]


def loop(model, loss, optimizer="torch.optim.SGD(model.parameters(), lr=0.05)", steps=6, after="pass"):
    return f"""
{model}
optimizer = {optimizer}
for step in range({steps}):
    x = torch.randn(32, 4)
    loss = {loss}
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    {after}
"""


MLP = "model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))"
NORMED = "model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))"
MSE = "F.mse_loss(model(x), x[:, :1])"
ONCE = "model(torch.ones(4, 4)).sum().backward()"
SCHEDULED = "torch.optim.SGD(model.parameters(), lr=0.05); schedule = torch.optim.lr_scheduler."
HEALTHY = {
    "adapters whose second factors are still near zero": """
        model = nn.ModuleList(nn.Sequential(nn.Linear(4, 2, bias=False), nn.Linear(2, 4, bias=False)) for _ in range(4))
        for adapter in model:
            nn.init.zeros_(adapter[1].weight)
        optimizer = torch.optim.Adam(model.parameters(), lr=1e-6)
        for x in torch.randn(4, 8, 4):
            for adapter in model:
                x = x + adapter(x)
            optimizer.zero_grad()
            x.square().mean().backward()
            optimizer.step()
        """,
    "an adapter on a faint path, whose second factor moves": """
        model = nn.ModuleList(nn.Sequential(nn.Linear(4, 2, bias=False), nn.Linear(2, 4, bias=False)) for _ in range(2))
        for adapter in model:
            nn.init.zeros_(adapter[1].weight)
        model.append(nn.Linear(4, 1))
        optimizer = torch.optim.Adam(model.parameters(), lr=5e-5)
        for x in torch.randn(8, 4).expand(12, 8, 4):
            loss = model[2](x + 3e-7 * model[0](x) + 1e-2 * model[1](x)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        """,
    "a closure that is called many times a step": """
        model, x = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)), torch.randn(32, 4)
        optimizer = torch.optim.LBFGS(model.parameters(), max_iter=4)
        def closure():
            optimizer.zero_grad()
            (loss := F.mse_loss(model(x), x[:, :1])).backward()
            return loss
        for _ in range(4):
            optimizer.step(closure)
        """,
    "a last layer of zeros": loop(f"{MLP}; nn.init.zeros_(model[2].weight)", MSE),
    "a warm-up from a rate of zero": loop(
        MLP, MSE, SCHEDULED + "LambdaLR(optimizer, lambda n: n / 1e4)", 6, "schedule.step()"
    ),
    "a cosine over all the batches": loop(
        MLP, MSE, SCHEDULED + "CosineAnnealingLR(optimizer, 80)", 80, "schedule.step()"
    ),
    "a hinge that is met": loop("model = nn.Linear(4, 1)", "(1 - model(x * 0)).relu().mean()", steps=60),
    "a term whose weight is zero": loop(
        "model = nn.ModuleList([nn.Linear(4, 1), nn.Linear(4, 9)])",
        "model[0](x).square().mean() + 0 * model[1](x).sum()",
    ),
    "a table of pairs": loop("model = nn.Linear(4, 1)", "(model(x)[:, 0][:, None] - x[:, 0]).square().mean()"),
    "a mask of infinities": loop(
        "model = nn.Linear(4, 4)", "model(x).masked_fill(torch.eye(32, 4) > 0, -torch.inf).softmax(1)[:, 0].mean()"
    ),
    "time first, as torch expects": loop(
        "model = nn.ModuleList([nn.GRU(4, 3), nn.Linear(3, 1)])",
        "model[1](model[0](x.view(8, 4, 4))[0][-1]).square().mean()",
    ),
    "frozen statistics": loop(f"{NORMED}; model[1].eval()", MSE),
    "validation in its own mode": loop(NORMED, MSE, after="model.eval(); best = model(x).argmax(0); model.train()"),
    "noisy labels": loop(MLP, "F.binary_cross_entropy_with_logits(model(x), 0.7 + torch.rand(32, 1) / 2)"),
    "plain SGD, built for each step": loop(MLP, MSE, after="optimizer = torch.optim.SGD(model.parameters(), lr=0.05)"),
    "two losses that meet in an encoder": """
        body, one, two = nn.Linear(4, 4), nn.Linear(4, 1), nn.Linear(4, 1)
        optimizers = [torch.optim.SGD(each.parameters(), lr=0.1) for each in (body, one, two)]
        for x in torch.randn(4, 8, 4):
            for optimizer in optimizers:
                optimizer.zero_grad()
            one(body(x)).square().mean().backward()
            optimizers[1].step()
            two(body(x)).square().mean().backward()
            optimizers[2].step()
            optimizers[0].step()
        """,
    "a scaler's overflows": """
        model = nn.Linear(4, 1)
        optimizer, scaler = torch.optim.SGD(model.parameters(), lr=0.1), torch.amp.GradScaler("cpu", init_scale=2.0**22)
        for x in torch.randn(30, 8, 4):
            with torch.autocast("cpu", dtype=torch.float16):
                loss = model(x).square().mean()
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        assert scaler.get_scale() < 2.0**22
        """,
}
FAULTY = {
    "GP207 line 7: `model.extra` gets no gradient": loop(
        f"{MLP}; model.load_state_dict(model.state_dict())\nmodel.extra = nn.Linear(4, 1)",
        "(model[2](model[0](x)) * model.extra(x).detach()).mean()",
    ),
    "GP601 line 6: The loss is NaN at step 1: `log` of": loop(MLP, "(model(x) - 9).log().mean()"),
    "GP602 line 2: `model[0]` gets only zeros": f"\n{MLP}; model[0].bias.data.fill_(-99)\n{ONCE}",
    "GP704 line 6: `view` mixes the samples": loop(
        "model = nn.GRU(4, 3)", "model(x.view(2, 16, 4).view(16, 2, 4))[1].mean()"
    ),
    "GP412 line 3: `model` does not move: the learning rate is 0": loop(
        MLP, MSE, "torch.optim.SGD(model.parameters(), lr=0)"
    ),
    "GP414 line 10: `model` trains in evaluation mode from step 31": loop(
        NORMED, MSE, steps=40, after="step == 29 and model.eval()"
    ),
    "GP306 line 3: `model[0]` gets gradients and is never trained": loop(
        MLP, MSE, "torch.optim.SGD(model[2].parameters(), lr=0.1)"
    ),
    "GP602 line 3: `model[0]` gets only zeros since step 1": loop(
        MLP, MSE, steps=40, after="step == 9 and model[0].bias.data.fill_(-99)"
    ),
    "GP601 line 6: The gradient of `model` is not finite at step 500: `sqrt` of 0 in 32 of 32": loop(
        MLP, "((model(x) * (step != 499)).square() + (step != 499)).sqrt().mean()", steps=501
    ),
    "GP413 line 10: This schedule lasts 5 calls": loop(
        MLP, MSE, SCHEDULED + "CosineAnnealingLR(optimizer, 5)", 40, "schedule.step()"
    ),
    "GP506 line 10": loop(f"{MLP}; kept = {{'total': 0}}", MSE, after="kept['total'] = kept['total'] + loss"),
}


@in_process
def test_each_symptom_is_found_once_at_its_cause(tmp_path):
    symptoms = {case.name: case for case in cases("symptoms")}
    runs = watch_each(tmp_path, {name: case.faulty for name, case in symptoms.items()})

    def is_found(case):
        found = [each for each in runs[case.name]["diagnostics"] if each["code"] != "GP003"]
        return len(found) == 1 and case.is_caused_at(
            found[0]["path"], found[0]["start"]["line"], found[0]["end"]["line"]
        )

    assert {name: faults(runs[name]) for name, case in symptoms.items() if not is_found(case)} == {}


@in_process
def test_the_repaired_twins_and_the_look_alikes_are_healthy(tmp_path):
    runs = watch_each(tmp_path, {case.name: case.repaired for case in cases("symptoms")} | HEALTHY)
    assert {name: faults(run) or run["notes"] for name, run in runs.items() if run["verdict"] != "healthy"} == {}


@in_process
def test_a_fault_that_begins_late_or_only_shows_in_the_steps_is_named(tmp_path):
    runs = watch_each(tmp_path, FAULTY)
    assert {start: faults(run) for start, run in runs.items() if not "".join(faults(run)).startswith(start)} == {}


@in_process
def test_each_rules_example_fails_and_is_reported_and_its_repair_is_healthy(tmp_path):
    bad = watch_each(tmp_path / "bad", {rule.code: {"main.py": rule.example.bad} for rule in RULES})
    good = watch_each(tmp_path / "good", {rule.code: {"main.py": rule.example.good} for rule in RULES})
    assert {
        code: faults(run) for code, run in bad.items() if {each["code"] for each in run["causes"]} != {code, "GP003"}
    } == {}
    assert [rule.code for rule in RULES if rule.example.fails_with not in faults(bad[rule.code])[-1]] == []
    assert {code: faults(run) for code, run in good.items() if run["verdict"] != "healthy"} == {}


@in_process
def test_a_state_describes_the_latest_steps_and_says_since_when(tmp_path):
    frozen = loop(MLP, MSE, steps=14, after="step == 4 and model[0].requires_grad_(False)")
    cut = loop(MLP, "F.mse_loss(model[2](model[:2](x).detach()) if step > 6 else model(x), x[:, :1])", steps=14)
    runs = watch_each(tmp_path, {"frozen": frozen, "cut": cut})
    for state, since in (("frozen", 6), ("cut", 8)):
        rows = {
            each["name"]: (each["state"], each["since"], each["optimizer"], each["moved"])
            for each in runs[state]["tensors"]
        }
        assert rows["model[0].weight"] == (state, since, "optimizer", False)
        assert rows["model[2].weight"] == ("gradient", None, "optimizer", True)


@in_process
def test_causes_come_in_order_of_harm_with_victims_and_repair_and_obey_noqa(tmp_path):
    program = """
        small, large, head = nn.Linear(4, 1), nn.Linear(4, 64), nn.Linear(64, 1)
        optimizer = torch.optim.SGD([*small.parameters(), *large.parameters(), *head.parameters()], lr=0.01)
        for x in torch.randn(3, 8, 4):
            first = small(x).detach()
            second = large(x).detach(){}
            optimizer.zero_grad()
            (first * head(second)).mean().backward()
            optimizer.step()
        """
    runs = watch_each(tmp_path, {"both": program.format(""), "one": program.format("  # noqa: GP207")})
    causes = [(each["line"], each["victims"], each["repair"]) for each in runs["both"]["causes"]]
    assert causes == [(6, ["large"], "Remove `.detach()`"), (5, ["small"], "Remove `.detach()`")]
    assert [each["line"] for each in runs["one"]["causes"]] == [5]


@in_process
def test_what_the_checker_finds_counts_only_on_the_path_that_ran(tmp_path):
    program = "\nimport sys\n" + loop(MLP, MSE, after="if {} len(sys.argv) == 1:\n        loss.abs()")
    runs = watch_each(tmp_path, {"ran": program.format(""), "skipped": program.format("not")})
    assert [each["code"] for each in runs["ran"]["causes"]] == ["GP101"]
    assert runs["skipped"]["verdict"] == "healthy"


def test_all_steps_run_until_the_first_gradient_that_is_not_finite(tmp_path):
    program = loop(MLP, "(model(x).square() * (step != 399)).sqrt().mean()", steps=10**9, after="print(step)")
    ran = run_program(tmp_path, program, steps="all")
    assert (ran.status, ran.output.split()[-1], [code for code, _ in ran.faults]) == ("stopped", "398", ["GP601"])


def test_a_cheap_program_goes_on_past_three_steps_and_a_rebuilt_optimizer_still_stops_it(tmp_path):
    program = loop(MLP, MSE, steps=10**9, after="optimizer = torch.optim.Adam(model.parameters())")
    ran = run_program(tmp_path, program, steps="auto")
    assert (ran.status, [code for code, _ in ran.faults]) == ("stopped", ["GP409"])
    assert 3 <= ran.result.steps <= 301
