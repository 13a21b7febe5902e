import copy
import pickle
import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import atan, cos, exp, nn, pi, sin
from torch.func import functional_call, jacrev
from torch.nn.utils import prune

import hydroke_torch as hk
from hydroke_torch.training.compiled_stack import CompiledStack
from hydroke_torch.training.layerwise_jacobian import LayerwiseJacobian, plain_stack_weights


def gauss(b, x):
    return b[0] * exp(-b[1] * x) + sum(b[i] * exp(-((x - b[i + 1]) ** 2) / b[i + 2] ** 2) for i in (2, 5))


def rational(degree):
    return lambda b, x: (
        sum(b[i] * x**i for i in range(degree + 1))
        / (1 + sum(b[degree + i] * x**i for i in range(1, degree + 1)))
    )


def enso(b, x):
    cycles = ((12, b[1], b[2]), (b[3], b[4], b[5]), (b[6], b[7], b[8]))
    return b[0] + sum(c * cos(2 * pi * x / period) + s * sin(2 * pi * x / period) for period, c, s in cycles)


NIST = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    **dict.fromkeys(["BoxBOD", "Misra1a"], lambda b, x: b[0] * (1 - exp(-b[1] * x))),
    **dict.fromkeys(["Chwirut1", "Chwirut2"], lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x)),
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": enso,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    **dict.fromkeys(["Gauss1", "Gauss2", "Gauss3"], gauss),
    **dict.fromkeys(["Hahn1", "Thurber"], rational(3)),
    "Kirby2": rational(2),
    **dict.fromkeys(
        ["Lanczos1", "Lanczos2", "Lanczos3"], lambda b, x: sum(b[i] * exp(-b[i + 1] * x) for i in (0, 2, 4))
    ),
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x, z: b[0] - b[1] * x * exp(-b[2] * z),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - atan(b[2] / (x - b[3])) / pi,
}


class Formula(nn.Module):
    def __init__(self, formula, start):
        super().__init__()
        self.formula, self.b = formula, nn.Parameter(torch.tensor(start, dtype=torch.float64))

    def forward(self, x):
        return self.formula(self.b, *x.unbind(-1))


def flat(module):
    return torch.cat([weight.detach().flatten() for weight in module.parameters() if weight.requires_grad])


def problem(rows=40, columns=3, seed=0):
    x = torch.randn(rows, columns, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return x, x[:, 0].sin() + x[:, 1] * x[:, -1]


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values_from_the_second_start(data, name):
    path = data / "nist" / f"{name}.dat"
    values = np.array(re.findall(r"b\d+ =\s+\S+\s+(\S+)\s+(\S+)", path.read_text()), dtype=float)
    table = torch.tensor(np.loadtxt(path, skiprows=60))
    model = Formula(NIST[name], values[:, 0])
    optimizer = hk.LevenbergMarquardt(model)
    while optimizer.stop_reason is None and len(optimizer.history) < 1000:
        optimizer.step(table[:, 1:], table[:, 0].log() if name == "Nelson" else table[:, 0])
    np.testing.assert_allclose(model.b.detach(), values[:, 1], rtol=1e-5)


class Centred(nn.Sequential):
    """Rows depend on each other, so no row-wise Jacobian is right."""

    def forward(self, x):
        return self[2](self[1](self[0](x) - self[0](x).mean(0)))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRU(1, 2, batch_first=True), nn.Linear(2, 1)

    def forward(self, x):
        return self.head(self.cell(x[..., None])[0][:, -1])


def tied():
    shared = nn.Linear(3, 3)
    return nn.Sequential(shared, nn.Tanh(), shared, nn.Tanh(), nn.Linear(3, 1))


def hooked():
    network = hk.MLP(3, 4, 1)
    network.hidden1.register_forward_hook(lambda module, arguments, output: output**2)
    return network


def frozen():
    network = hk.MLP(3, 4, 1)
    network.linear1.requires_grad_(False)
    return network


def pruned():
    """That leaves the bias registered before the weight."""
    network = hk.MLP(3, 4, 1)
    prune.remove(prune.l1_unstructured(network.linear1, "weight", 0.2), "weight")
    return network


PLAIN_STACKS = {
    "pruned": pruned,
    "mlp": lambda: hk.MLP(3, 4, 1),
    "more weights than rows": lambda: hk.MLP(3, 9, 7, 1, activation="gelu"),
    "in place": lambda: nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True), nn.Linear(4, 1), nn.Tanh()),
}
MODULES = PLAIN_STACKS | {
    "two outputs": lambda: hk.MLP(3, 4, 2),
    "no bias, dropout": lambda: nn.Sequential(nn.Linear(3, 4, bias=False), nn.Dropout(), nn.Linear(4, 1)),
    "coupled rows": lambda: Centred(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)),
    "recurrent": Recurrent,
    "tied": tied,
    "hooked": hooked,
    "frozen": frozen,
}


def jacobian_by_autograd(outputs, weights):
    rows = [torch.autograd.grad(output, weights, retain_graph=True) for output in outputs.flatten()]
    return torch.stack([torch.cat([part.flatten() for part in row]) for row in rows])


@pytest.mark.parametrize("memory_mb", [32, 0.002])
@pytest.mark.parametrize("bayesian", [False, True])
@pytest.mark.parametrize("name", MODULES)
def test_a_step_equals_the_textbook_step(name, bayesian, memory_mb, device):
    torch.manual_seed(0)
    module, (x, y) = MODULES[name]().double().to(device), (part.to(device) for part in problem())
    reference = copy.deepcopy(module).eval()
    with torch.backends.cudnn.flags(enabled=False):
        outputs = reference(x)
    y = y[:, None].expand_as(outputs)
    jacobian = jacobian_by_autograd(
        outputs, [weight for weight in reference.parameters() if weight.requires_grad]
    )
    errors, w = (outputs - y).flatten().detach(), flat(reference)
    curvature, identity, penalty = jacobian.T @ jacobian, torch.eye(len(w)).to(w), 0
    if bayesian:
        effective = len(w) - 0.01 * torch.linalg.inv(curvature + 0.01 * identity).trace()
        penalty = effective * (errors @ errors) / ((len(errors) - effective) * (w @ w))
    expected = w - torch.linalg.solve(
        curvature + (50 + penalty) * identity, jacobian.T @ errors + penalty * w
    )

    optimizer = hk.LevenbergMarquardt(module, damping=50, bayesian=bayesian, memory_mb=memory_mb)
    loss = optimizer.step(x, y)
    assert module.training
    torch.testing.assert_close(flat(module), expected, rtol=1e-8, atol=1e-10)
    torch.testing.assert_close(loss, (module.eval()(x) - y).square().mean().detach())


@given(st.integers(0, 999), st.sampled_from([torch.float32, torch.float64]))
def test_the_loss_never_rises(seed, dtype):
    x, y = (part.to(dtype) for part in problem(seed=seed))
    optimizer = hk.LevenbergMarquardt(hk.MLP(3, 2, 1, seed=seed).to(dtype))
    losses = [optimizer.step(x, y).item() for _ in range(25)]
    assert losses == sorted(losses, reverse=True) and losses[-1] < losses[0]


def test_identical_inputs_end_in_a_stop_reason():
    x, y = problem()
    x = 1e4 * x[:, [0, 0]]
    optimizer = hk.LevenbergMarquardt(nn.Sequential(nn.Linear(2, 1)).double(), damping=1e-18)
    losses = [optimizer.step(x, y).item() for _ in range(60)]
    best = np.polyfit(x[:, 0], y, 1, full=True)[1][0] / len(y)
    assert losses == sorted(losses, reverse=True) and losses[-1] == pytest.approx(best)
    assert optimizer.damping > 1e10 and optimizer.stop_reason


def test_a_layer_that_is_swapped_between_steps_is_used():
    (x, y), network = problem(), hk.MLP(3, 4, 1)
    optimizer = hk.LevenbergMarquardt(network)
    optimizer.step(x, y)
    network.hidden1 = nn.Softplus()
    assert optimizer.step(x, y).item() == pytest.approx((network(x)[:, 0] - y).square().mean().item())


def test_state_dict_resumes_exactly():
    network, batch = hk.MLP(3, 4, 1), problem()
    optimizer = hk.LevenbergMarquardt(network, bayesian=True)
    for _ in range(4):
        optimizer.step(*batch)
    resumed = hk.LevenbergMarquardt(copy.deepcopy(network))
    resumed.load_state_dict(optimizer.state_dict())
    assert resumed.step(*batch) == optimizer.step(*batch) and resumed.history == optimizer.history


def test_refusals():
    with pytest.raises(hk.HydrokeError, match="67,841.*Adam"):
        hk.LevenbergMarquardt(hk.MLP(6, 256, 256, 1))
    (x, y), network = problem(), hk.MLP(3, 4, 1)
    with pytest.raises(hk.HydrokeError, match="shape"):
        hk.LevenbergMarquardt(network).step(x, y[:-1])
    with pytest.raises(hk.HydrokeError, match="NaN"):
        hk.LevenbergMarquardt(network).step(x, y.index_fill(0, torch.tensor([3]), torch.nan))
    assert torch.equal(flat(network), flat(hk.MLP(3, 4, 1)))


@torch.no_grad()
@given(st.lists(st.integers(1, 19), min_size=1, max_size=3), st.integers(1, 700))
def test_the_products_formed_in_the_cache_are_those_of_the_whole_jacobian(sizes, rows):
    network = hk.MLP(*sizes, 1, activation="tanh", seed=rows)
    x = torch.randn(rows, sizes[0], dtype=torch.float64, generator=torch.Generator().manual_seed(rows))
    named = dict(network.named_parameters())
    slopes = jacrev(lambda weights: functional_call(network, weights, x)[:, 0])(named)
    block = torch.cat([*(part.flatten(1) for part in slopes.values()), network(x) - 1], 1)
    weights = torch.cat([weight.flatten() for weight in named.values()])
    products, _ = CompiledStack(network).products(weights.numpy(), (x.numpy(),), np.ones(rows))
    np.testing.assert_allclose(products, block.T @ block, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("name", PLAIN_STACKS)
def test_the_layerwise_jacobian_of_a_plain_stack_is_autograd_s(name):
    module, (x, y) = PLAIN_STACKS[name]().double(), problem()
    weights = plain_stack_weights(module, (x,))
    expected = torch.cat([jacobian_by_autograd(module(x), weights).T, module(x).T - y])
    with torch.no_grad():
        found = LayerwiseJacobian(module).linearised(nn.utils.parameters_to_vector(weights), (x,), y)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("name", PLAIN_STACKS)
def test_the_compiled_products_of_a_plain_stack_are_autograd_s_time_after_time(name):
    module, (x, y) = PLAIN_STACKS[name]().double(), problem()
    weights = plain_stack_weights(module, (x,))
    block = torch.cat([jacobian_by_autograd(module(x), weights).T, module(x).T - y]).detach()
    stack, vector = CompiledStack(module), nn.utils.parameters_to_vector(weights).detach().numpy()
    for _ in range(2):  # an activation that works in place must not spoil what is kept
        products, errors = stack.products(vector, (x.numpy(),), y.numpy())
        np.testing.assert_allclose(products, block @ block.T, rtol=1e-9, atol=1e-10)
        np.testing.assert_allclose(errors, block[-1], atol=1e-12)


@pytest.mark.parametrize("inputs, hidden", [(5, 4), (40, 4), (6, 3)])
def test_widths_that_do_not_match_are_refused_and_leave_the_weights_alone(inputs, hidden):
    network = nn.Sequential(nn.Linear(6, 4), nn.Tanh(), nn.Linear(hidden, 1)).double()
    before, x = (
        nn.utils.parameters_to_vector(network.parameters()),
        torch.ones(500, inputs, dtype=torch.float64),
    )
    with pytest.raises(hk.HydrokeError, match="inputs is given"):
        hk.LevenbergMarquardt(network).step(x, x[:, 0])
    assert nn.utils.parameters_to_vector(network.parameters()).equal(before)


@pytest.mark.parametrize("name", PLAIN_STACKS)
def test_an_optimizer_that_has_stepped_can_be_pickled_and_goes_on_alike(name):
    optimizer, (x, y) = hk.LevenbergMarquardt(PLAIN_STACKS[name]().double()), problem()
    optimizer.step(x, y)
    assert pickle.loads(pickle.dumps(optimizer)).step(x, y) == optimizer.step(x, y)
