"""Fit a probe's model to a given split, and measure its memory, its score and its calibration.

    python benchmarks/shipping.py PROBE TEST.npz [-o FILE.csv]

PROBE is a probe's folder, and TEST.npz has the data's `x_test` and `y_test`. The expected
calibration error is over 15 equal bins of confidence. The ONNX file is run on the first 200.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import locascope


def calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    confidence, is_right = probabilities.max(1), probabilities.argmax(1) == labels
    bins = (15 * confidence).astype(int).clip(max=14)
    return float(np.abs(np.bincount(bins, is_right - confidence)).sum() / len(labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("probe")
    parser.add_argument("test")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/shipping.csv"))
    given, began = parser.parse_args(), time.monotonic()
    verdict = locascope.Verdict.load(given.probe)
    model = verdict.fit()
    row = {
        "data": verdict.evidence["data"],
        "learner": model.description.title,
        "probe_step": verdict.step,
        "probe_score": verdict.evidence["best"],
        "trained_on": model.description.trained_on,
        "score": model.score,
        "fit_seconds": round(time.monotonic() - began),
        "fit_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2),
    }
    print(row, flush=True)
    import onnxruntime

    with np.load(given.test) as arrays, tempfile.TemporaryDirectory() as folder:
        images, labels = arrays["x_test"], arrays["y_test"]
        saved = locascope.load_model(model.save(Path(folder, "model.safetensors")))
        probabilities = saved.predict_proba(images).numpy()
        row["accuracy"] = (probabilities.argmax(1) == labels).mean()
        row["calibration_error"] = round(calibration_error(probabilities, labels), 4)
        print(row, flush=True)
        session = onnxruntime.InferenceSession(saved.export(Path(folder, "model.onnx")))
        twin = session.run(None, {"samples": np.float32(np.moveaxis(images[:200], -1, 1))})[0]
        row["onnx_gap"] = round(float(np.abs(twin - probabilities[:200]).max()), 4)
    print(row)
    given.output.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame([row]).to_csv(given.output, index=False)


if __name__ == "__main__":
    main()
