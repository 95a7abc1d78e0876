import pytest
import torch
from helpers import tiny_data

from locascope import InputError, Recipe, Study
from locascope.paper.training.recipe import PAPER_MEAN, PAPER_STD


def test_the_paper_preset_is_appendix_a():
    outline = tiny_data(side=32).outline
    jobs = (
        Study.from_file("paper").grid.fitted_to(outline).jobs(outline, "", ((0,) * 3, (1,) * 3), {})
    )
    jobs = [job for job in jobs if job.spec.network != "toeplitz"]
    assert len({job.spec.name for job in jobs}) == 1000
    task_rates = {"object": 0.01, "stylized": 0.025, "texture": 0.025, "color": 0.0001}
    for spec in (job.spec for job in jobs):
        assert spec.recipe == Recipe(
            epochs=40 if spec.task == "color" else 100,
            learning_rate=task_rates[spec.task]
            * (1 if spec.network in ("vgg11", "three-conv") else 0.5),
            batch_size=64,
            momentum=0.9,
            nesterov=True,
            weight_decay=0.0005,
            schedule="halving",
            crop_area=(0.7, 1.0),
            flip=True,
            mean=PAPER_MEAN,
            std=PAPER_STD,
        )


@pytest.mark.parametrize(
    ("schedule", "oracle"),
    [
        ("halving", lambda o: torch.optim.lr_scheduler.MultiStepLR(o, [75, 150], 0.5)),
        ("cosine", lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, 300)),
    ],
)
def test_schedules_are_torchs(schedule, oracle):
    recipe = Recipe(epochs=100, learning_rate=0.1, schedule=schedule)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.1)
    scheduler = oracle(optimizer)
    for step in range(300):
        assert recipe.rate_at(*divmod(step, 3), 3) == pytest.approx(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()


def test_warmup_rises_to_the_rate():
    recipe = Recipe(epochs=1, learning_rate=1, schedule="constant", warmup=0.4)
    assert [recipe.rate_at(0, step, 10) for step in range(5)] == [0.25, 0.5, 0.75, 1, 1]


@pytest.mark.parametrize(
    "settings",
    [
        {"epochs": 0},
        {"epochs": "3"},
        {"epoch": 3},
        {"flip": 1},
        {"crop_area": [1, 0.5]},
        {"mean": [125]},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Study(recipe=settings)
