"""Measure the report of very many files in headless Chromium: its size, and its answer to a click.

    python benchmarks/review.py [--files 100000] [--flagged 20000]

The images are generated, and the flagged ones are exact copies. A time runs from the event to the
next frame.
"""

import argparse
import shutil
import time

import numpy as np
import torch
from playwright.sync_api import sync_playwright

import locascope

CLICKS = {
    "drop one": "#cards [data-action=drop]",
    "ask for a remedy": "#remedies button",
    "apply it": "#confirm .main",
    "next page": "#next",
    "list all files": "[data-list=all]",
    "select all": "#select-all",
    "ask to drop them": ".toolbar [data-action=drop]",
    "drop them": "#confirm .main",
    "keep one of them": "#cards [data-action=keep]",
    "undo that": "#undo",
    "undo the drop": "#undo",
    "save": "#save",
}
TIMED_CLICK = """async element => {
    const began = performance.now();
    element.click();
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - began;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--flagged", type=int, default=20_000)
    given = parser.parse_args()
    coarse = torch.rand(given.files, 3, 12, 12, generator=torch.Generator().manual_seed(0))
    images = (255 * torch.nn.functional.interpolate(coarse, 32, mode="bilinear")).byte().numpy()
    images[-given.flagged // 2 :] = images[: given.flagged // 2]
    report = locascope.inspect((images, np.arange(given.files) % 10), quick=True).report
    print(f"The page has {report.stat().st_size / 1e6:.1f} MB.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.monotonic()
        page.goto(report.as_uri())
        page.wait_for_selector(".card")
        print(f"It is ready after {time.monotonic() - began:.1f} s.")
        print(page.inner_text("[data-list=to_fix]"), page.inner_text("#limit"))
        for name, selector in CLICKS.items():
            print(f"{name}: {page.locator(selector).first.evaluate(TIMED_CLICK):.0f} ms")


if __name__ == "__main__":
    main()
