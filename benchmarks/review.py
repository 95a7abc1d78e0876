"""Measure the report of very many files in headless Chromium: its size, and its answer to a click.

    python benchmarks/review.py [--files 100000] [--flagged 20000]
    python benchmarks/review.py --figure docs/figures/review.png

The images are generated, and the flagged ones are exact copies. A time runs from the event to the
next frame, by the clock and by the processor time of the page's thread.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw
from playwright.sync_api import Page, sync_playwright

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


def measure(page: Page, files: int, flagged: int) -> None:
    coarse = torch.rand(files, 3, 12, 12, generator=torch.Generator().manual_seed(0))
    images = (255 * torch.nn.functional.interpolate(coarse, 32, mode="bilinear")).byte().numpy()
    images[-flagged // 2 :] = images[: flagged // 2]
    report = locascope.inspect((images, np.arange(files) % 10), quick=True).report
    print(f"The page has {report.stat().st_size / 1e6:.1f} MB.")
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def worked() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    began = time.monotonic()
    page.goto(report.as_uri())
    page.wait_for_selector(".card")
    print(f"It is ready after {time.monotonic() - began:.1f} s (processor: {worked():.1f} s).")
    print(page.inner_text("[data-list=to_fix]"), page.inner_text("#limit"))
    for name, selector in CLICKS.items():
        element, before = page.locator(selector).first.element_handle(), worked()
        waited = element.evaluate(TIMED_CLICK)
        print(f"{name}: {waited:.0f} ms (processor: {1000 * (worked() - before):.0f} ms)")


def save_parts(folder: Path, count: int = 600) -> None:
    """Polygons whose site mostly goes with their class, with some copies and wrong labels."""
    random, rows = np.random.default_rng(0), []
    for number in range(count):
        corners = int(random.choice([3, 5]))
        site = "AB"[(corners == 5) ^ (random.random() < 0.1)]
        noise = random.integers(100, size=(8, 8, 3)) + ([90, 50, 20], [20, 50, 110])[site == "B"]
        image = Image.fromarray(noise.astype(np.uint8)).resize((128, 128), Image.Resampling.BICUBIC)
        circle = *random.uniform(40, 88, 2).tolist(), random.uniform(22, 36)
        ImageDraw.Draw(image).regular_polygon(circle, corners, random.uniform(0, 360), "#ddd")
        for copy in range(1 + (number % 12 == 0)):
            image.save(folder / (name := f"{len(rows):04}.png"))
            is_triangle = (corners == 3) ^ (copy and number % 120 == 0)
            rows.append([name, "triangle" if is_triangle else "pentagon", site])
    pd.DataFrame(rows, columns=["file", "label", "site"]).to_csv(folder / "labels.csv", index=False)


def draw_figure(page: Page, path: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary) / "parts").mkdir()
        save_parts(folder)
        html = locascope.inspect(folder).report.read_text("utf-8")
        (report := folder / "report.html").write_text(html.replace(str(folder), "parts"), "utf-8")
        page.goto(report.as_uri())
    page.wait_for_selector(".card svg image")
    box = page.locator(".card").first.bounding_box()
    page.screenshot(
        path=path,
        full_page=True,
        clip={"x": 120, "y": 0, "width": 1040, "height": box["y"] + box["height"] + 8},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--flagged", type=int, default=20_000)
    parser.add_argument("--figure", type=Path, help="Only draw the manual's picture.")
    given = parser.parse_args()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        if given.figure:
            draw_figure(page, given.figure)
        else:
            measure(page, given.files, given.flagged)


if __name__ == "__main__":
    main()
