"""The page that `predict` writes, in a real browser: label, save, and evaluate."""

import json

import pytest
from helpers import noise, save_image
from models import fitted
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("server")


def test_forty_are_labelled_saved_and_evaluated(command, visit, saved, tmp_path):
    for row, pixels in enumerate(noise(150, (12, 12, 3)) // 3):
        folder = f"old/{['dark', '=light'][row % 2]}" if row < 60 else "new"
        # Of the new ones, every third is of a class that the model has never seen.
        pixels[..., 0] += 150 * (row >= 60 and row % 3 == 0)
        save_image(tmp_path / folder / f"<b>{row}.png", pixels + 20 * (row % 2))
    (tmp_path / "new/empty.png").touch()
    fitted(tmp_path / "old").save("model.safetensors")
    assert command("predict", "model.safetensors", "new", "-o", "said").exit_code == 1
    page = visit(tmp_path / "said/report.html")
    assert "unlike the training data" in page.inner_text(".headline")
    assert "empty.png: the file is empty" in page.inner_text("body")
    page.click("[data-view=unfamiliar]")
    expect(page.locator("#unfamiliar").get_by_role("img").nth(29)).to_be_visible()
    page.click("[data-view=to_label]")
    page.focus("#letters")
    right, is_known = 0, False
    for done in range(40):
        expect(page.locator("#status")).to_have_text(f"{done} of 40 labelled.")
        row = int(page.inner_text("#about .name").partition(">")[2].removesuffix(".png"))
        keys = "21"[row % 2] if row % 3 else "3" if is_known else "+red\n"
        right, is_known = right + bool(row % 3), is_known or not row % 3
        page.keyboard.type(keys)
    assert saved(page).name == "labelled.csv"
    found = json.loads(command(*page.inner_text("#saved code").split()[1:], "--json").stdout)
    assert found["score"] == right / 40 and found["interval"][0] < 2 / 3 < found["interval"][1]
    assert [row["class"] for row in found["by_class"]] == ["=light", "dark", "red"]
    page.goto(f"file://{found['report']}")
    assert (
        "On the batch of 90 images" in page.inner_text(".headline")
        and page.locator("img").count() > 2
    )


def test_a_larger_draw_keeps_the_labels_of_the_first(command, visit, tmp_path):
    def write(seed):
        for row, pixels in enumerate(noise(130, (12, 12, 3), seed) // 3):
            folder = f"old/{'ab'[row % 2]}" if row < 40 else "new"
            save_image(tmp_path / folder / f"{row}.png", pixels + 20 * (row % 2))

    write(0)
    fitted(tmp_path / "old").save("model.safetensors")
    command("predict", "model.safetensors", "new", "-o", "said")
    page = visit(tmp_path / "said/report.html")
    page.focus("#letters")
    page.keyboard.type("12121")
    expect(page.locator("#status")).to_have_text("5 of 40 labelled.")
    command("predict", "model.safetensors", "new", "-o", "said", "--to-label", "70")
    page.reload()
    expect(page.locator("#status")).to_have_text("5 of 70 labelled.")
    write(1)  # Other pictures of the same names have no label yet.
    command("predict", "model.safetensors", "new", "-o", "said")
    page.reload()
    expect(page.locator("#status")).to_have_text("0 of 40 labelled.")
