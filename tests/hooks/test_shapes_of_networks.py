"""One convention for shapes and windows, and the layers that can be recorded. Expected values come from plain calls."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import hydroke_torch as hk
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.runtime import seeded
from hydroke_torch.training.adam import Minibatches

TABLE = pd.DataFrame(np.random.default_rng(0).random((300, 3)), pd.date_range("2001", periods=300))
SEQUENCE = torch.tensor(TABLE.to_numpy(), dtype=torch.float32)[None]


@pytest.fixture(autouse=True)
def the_same_weights_each_time():
    with seeded(0):
        yield


class Written(nn.Module):
    """A network of the given layers, whose `forward` is a function of itself and its inputs."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, inputs):
        return self.function(self, inputs)


def convolution():
    filters = nn.Sequential(nn.ZeroPad1d((4, 0)), nn.Conv1d(3, 6, 5), nn.ReLU())
    return Written(
        lambda n, x: n.head(n.filters(x.transpose(1, 2))), filters=filters, head=nn.Conv1d(6, 1, 1)
    )


def looping(last_day=False):
    def forward(n, x):
        state, flows = None, []
        for day in range(x.shape[1]):
            state = n.cell(x[:, day], state)
            flows.append(n.head(state[0]))
        return flows[-1] if last_day else torch.cat(flows, 1)

    return Written(forward, cell=nn.LSTMCell(3, 5), head=nn.Linear(5, 1))


def packing():
    def forward(n, x):
        packed = pack_padded_sequence(x, [x.shape[1]] * len(x), batch_first=True)
        return n.head(n.drop(pad_packed_sequence(n.gru(packed)[0], batch_first=True)[0]))

    return Written(forward, gru=nn.GRU(3, 5, batch_first=True), drop=nn.Dropout(), head=nn.Linear(5, 1))


def last_day_lstm():
    head = nn.Sequential(nn.Dropout(), nn.Linear(5, 1))
    return Written(lambda n, x: n.head(n.lstm(x)[0][:, -1]), lstm=nn.LSTM(3, 5, batch_first=True), head=head)


def with_constant():
    def forward(n, x):
        return n.head(n.lstm(x)[0] * n.basin(x.new_ones(1, 2)))

    return Written(forward, lstm=nn.LSTM(3, 5, batch_first=True), basin=nn.Linear(2, 5), head=nn.Linear(5, 1))


@pytest.mark.parametrize(
    ("build", "layer"),
    [(convolution, "filters"), (looping, "cell:cell"), (packing, "gru"), (with_constant, "lstm:cell")],
)
@torch.no_grad()
def test_a_network_that_trains_on_windows_is_recorded_whole_and_in_windows(build, layer):
    network = build()
    hk.train(network, TABLE, TABLE[0], window=40, epochs=1)
    network.eval()
    whole, windowed = (Recorder.of(network, TABLE, window=window) for window in (None, 40))
    assert whole.layers == windowed.layers == (layer,)
    np.testing.assert_allclose(whole.run(network)[0], network(SEQUENCE).flatten(), atol=1e-6)
    np.testing.assert_allclose(
        windowed.run(network)[0][-1], network(SEQUENCE[:, -40:]).flatten()[-1], atol=1e-6
    )
    alone = hk.record(network, TABLE.tail(40))
    np.testing.assert_allclose(hk.record(network, TABLE, window=40).iloc[-1], alone.iloc[-1], atol=1e-6)


@torch.no_grad()
def test_a_cell_that_is_called_once_a_day_gives_the_states_of_torch_s_own_lstm():
    network, lstm = looping(), nn.Sequential(nn.LSTM(3, 5))
    lstm[0].load_state_dict({f"{name}_l0": value for name, value in network.cell.state_dict().items()})
    for states in ("", ":cell"):
        expected = hk.record(lstm, TABLE, f"0{states}")
        np.testing.assert_allclose(hk.record(network, TABLE, f"cell{states}"), expected, atol=1e-6)


def test_a_layer_that_the_flow_does_not_depend_on_is_passed_over():
    def forward(n, x):
        hidden = n.gru(x)[0]
        return n.mean(hidden), n.spread(hidden)

    spread = nn.Sequential(nn.Linear(5, 4), nn.Tanh(), nn.Linear(4, 1))
    network = Written(forward, gru=nn.GRU(3, 5, batch_first=True), mean=nn.Linear(5, 1), spread=spread)
    assert Recorder.of(network, TABLE).layers == Recorder.of(network, TABLE, window=20).layers == ("gru",)


def test_the_days_of_an_output_are_not_taken_for_units():
    filters = nn.Sequential(nn.ZeroPad1d((4, 0)), nn.Conv1d(3, 6, 5), nn.Tanh(), nn.Conv1d(6, 1, 1))
    network = Written(lambda n, x: n.filters(x.mT).mT, filters=filters)
    assert Recorder.of(network, TABLE, window=20).layers == ("filters.2",)


@torch.no_grad()
def test_a_network_that_changes_its_inputs_in_place_gets_them_as_they_were():
    network = Written(lambda n, x: n.head(x.div_(5)), head=nn.Linear(3, 1))
    expected = network.head(SEQUENCE / 5).flatten()
    np.testing.assert_allclose(Recorder.of(network, TABLE).run(network)[0], expected, atol=1e-6)


def test_windows_are_refused_to_a_network_whose_memory_runs_across_the_batch():
    network = Written(lambda n, x: n.head(n.lstm(x)[0]), lstm=nn.LSTM(3, 5), head=nn.Linear(5, 1))
    with pytest.raises(hk.HydrokeError, match="batch_first"):
        hk.record(network, TABLE, window=20)


def test_a_checkpoint_is_refused_once_the_forward_has_changed(tmp_path):
    def trained(activation, epochs):
        with seeded(0):
            network = Written(lambda n, x: activation(n.head(x)), head=nn.Linear(3, 1))
        return hk.train(network, TABLE, TABLE[0], window=9, epochs=epochs, checkpoint=tmp_path / "state.pt")

    assert trained(torch.tanh, 1).history.equals(trained(torch.tanh, 2).history[:1])
    with pytest.raises(hk.HydrokeError, match="other outputs"):
        trained(torch.sigmoid, 3)


def test_a_head_of_a_mean_and_a_spread_is_no_hidden_layer():
    layers = {"gru": nn.GRU(3, 5, batch_first=True), "head": nn.Linear(5, 2)}
    assert Recorder.of(Written(lambda n, x: n.head(n.gru(x)[0])[..., 0], **layers), TABLE).layers == ("gru",)


@torch.no_grad()
def test_of_a_cell_that_returns_its_outflow_and_its_store_the_store_is_recorded():
    class Cell(nn.Linear):
        def forward(self, rain, store):
            store = store + rain * self.bias.softmax(0)
            return 0.25 * store, 0.75 * store

    def forward(n, x):
        store, flows = 0, []
        for rain in x[:, :, :1].unbind(1):
            outflow, store = n.cell(rain, store)
            flows.append(outflow.sum(1))
        return torch.stack(flows, 1)

    units = hk.record(Written(forward, cell=Cell(1, 4)), TABLE)
    assert units.columns[0] == "cell:cell.1"
    assert units.iloc[-1].sum() == pytest.approx(TABLE[0][::-1] @ 0.75 ** np.arange(1, 301), rel=1e-5)


def test_what_cannot_be_recorded_is_refused_with_its_cause():
    with pytest.raises(hk.HydrokeError, match="one row for the whole record"):
        hk.record(with_constant(), TABLE, "basin")
    with pytest.raises(hk.HydrokeError, match="packed sequence"):
        hk.record(packing(), pack_padded_sequence(SEQUENCE, [300], True), "gru", dates=TABLE.index)
    with pytest.raises(hk.HydrokeError, match="no hidden layer"):
        hk.record(nn.Sequential(nn.Linear(3, 1)), TABLE)
    with pytest.raises(hk.HydrokeError, match="give `window`"):
        Recorder.of(network := last_day_lstm(), TABLE).run(network)
    with pytest.raises(hk.HydrokeError, match="give `window`"):
        hk.train(convolution(), TABLE, TABLE[0])


@pytest.mark.parametrize("days_axis", [0, 1])
@torch.no_grad()
def test_a_network_that_runs_on_rows_and_on_a_sequence_gets_the_one_that_it_was_written_for(days_axis):
    network = Written(lambda n, x: n.head(x.cumsum(days_axis)), head=nn.Linear(3, 1))
    expected = network.head(SEQUENCE[0].cumsum(0)).flatten()
    np.testing.assert_allclose(Recorder.of(network, TABLE).run(network)[0], expected, atol=1e-4)


@torch.no_grad()
def test_where_either_may_be_meant_the_user_is_asked_and_both_answers_work():
    network = Written(lambda n, x: n.head(x.softmax(1)), head=nn.Linear(3, 1))
    with pytest.raises(hk.HydrokeError, match="either may be meant") as refusal:
        Recorder.of(network, TABLE)
    answers = {"net(x.flatten(0, -2))": SEQUENCE[0], "net(x if x.ndim == 3 else x[None])": SEQUENCE}
    for answer, given in answers.items():
        assert answer in str(refusal.value)
        flow = Recorder.of(network, TABLE, forward=eval(f"lambda net, x: {answer}")).run(network)[0]
        np.testing.assert_allclose(flow, network(given).flatten(), atol=1e-6)


def test_a_network_of_the_last_day_learns_that_day_s_target_and_is_validated_on_it():
    target = TABLE[0].shift(2)
    network = Written(lambda n, x: n.head(x.flatten(1)), head=nn.Linear(15, 1))
    history = hk.train(network, TABLE, target, window=5, epochs=40, learning_rate=0.05).history
    np.testing.assert_allclose(
        network.head.weight.detach().view(5, 3), np.eye(15)[6].reshape(5, 3), atol=0.03
    )
    errors = network(SEQUENCE[0].unfold(0, 5, 1).mT).detach().flatten().numpy() - target[4:]
    assert history["validation_loss"].min() == pytest.approx((errors[-45:] ** 2).mean(), rel=1e-3)


@pytest.mark.parametrize(("window", "returned"), [(9, 9), (9, 1), (30, 30), (30, 4)])
def test_the_windows_for_validation_score_each_held_out_day_once(window, returned):
    known, follows = np.ones(100, bool), np.ones(100, bool)
    batches = Minibatches(1, window, returned)
    rows, counted = batches.covering(70, known, follows)
    assert sorted(rows[counted]) == list(range(70, 100)) and not counted[:, : batches.spin_up].any()
