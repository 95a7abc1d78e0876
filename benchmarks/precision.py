"""Compare final accuracy in bfloat16 and in float32, over seeds.

    python benchmarks/precision.py DATA [--epochs 2] [--seeds 3]

On a CPU without bfloat16, its products are emulated as the hardware does them: bfloat16 operands,
float32 sums and a bfloat16 result. That gives the accuracy, and says nothing about speed.
"""

import argparse
import tempfile
from contextlib import nullcontext
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import locascope
from locascope.support.devices import choose_device, has_bfloat16

PRODUCTS = {"mm", "bmm", "addmm", "convolution", "convolution_backward"}
WIDTHS = {"three-conv": 1, "shallow-fc": 0.02, "vgg11": 0.125}


class EmulatedProducts(TorchDispatchMode):
    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if operator.overloadpacket.__name__ not in PRODUCTS or args[0].dtype != torch.bfloat16:
            return operator(*args, **kwargs)
        out = kwargs.pop("out", None)
        wide = tree_map_only(torch.Tensor, torch.Tensor.float, args)
        result = operator.overloadpacket.default(*wide, **kwargs)
        result = tree_map_only(torch.Tensor, torch.Tensor.bfloat16, result)
        return result if out is None else out.copy_(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    data, emulated = locascope.load_data(arguments.data), not has_bfloat16(choose_device())
    print("| Network | Precision | Accuracy for each seed (%) | Mean |\n|---|---|---|--:|")
    for network, width in WIDTHS.items():
        for precision in ("float32", "bfloat16"):
            study = locascope.Study(
                data=data,
                networks=network,
                width=width,
                scrambles="bu1",  # A `none` run would go on to be tested under every scramble.
                seeds=arguments.seeds,
                recipe={"epochs": arguments.epochs, "precision": precision},
            )
            emulate = emulated and precision == "bfloat16"
            with (
                tempfile.TemporaryDirectory() as folder,
                EmulatedProducts() if emulate else nullcontext(),
            ):
                values = 100 * study.run(folder, engine=locascope.Local(workers=1)).table.value
            each = ", ".join(f"{value:.1f}" for value in values)
            name = f"{precision}{', emulated' * emulate}"
            print(f"| `{network}` | {name} | {each} | {values.mean():.1f} |", flush=True)


if __name__ == "__main__":
    main()
