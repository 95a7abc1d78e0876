import numpy as np
import pytest
from helpers import tiny_data, tiny_study

import locascope
from locascope.paper.filters.measures import layer_measures
from locascope.paper.filters.report import filters_figure, filters_table, read_filters


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_each_seed_and_end_of_a_convolutional_network_is_shown(channels, tmp_path, no_figures):
    data = tiny_data(channels=channels)
    results = tiny_study(data=data, seeds=2, family=["tree", "free"]).run(tmp_path)
    layers = read_filters(results)
    assert [(layer.entry.network, layer.condition) for layer in layers] == 2 * [
        ("three-conv", condition) for condition in ("none", "tree full", "free full")
    ]
    start = locascope.build_network("three-conv", data.shape, 3, seed=1)[0].weight.detach()
    assert np.array_equal(layers[-1].initial, start)

    pictures = [axes.images[0].get_array() for axes in filters_figure(layers, "").axes]
    for layer, picture in zip(layers, pictures, strict=True):
        second = layer.final[1].astype(float)
        assert picture[:, 6:11, 0].data == pytest.approx(0.5 + second[0] / abs(second).max() / 2)

    rows = {name: cells for name, *cells in filters_table(layers, "").rows}
    moved = np.mean([layer_measures(on.final, on.initial)["distance"] for on in layers[::3]])
    assert rows["three-conv, initial"][-1] == "0.00 ± 0.00"
    assert rows["three-conv, none"][-1].startswith(f"{moved:.2f} ±") and moved > 0.005
    assert "<h2>First-layer filters" in results.report.read_text()


def test_a_study_of_dense_networks_has_no_such_section(tmp_path, no_figures):
    results = tiny_study(networks="shallow-fc", scrambles="none").run(tmp_path)
    assert "First-layer" not in results.report.read_text()
