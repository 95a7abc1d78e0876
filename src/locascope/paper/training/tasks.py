"""The tasks by name, with their share of the paper's Appendix A."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    rate_factor: float  # Appendix A's dataset_learning_factor.
    epochs: int = 100
    rendered: bool = False  # The images pass through style transfer first.


TASKS = {
    task.name: task
    for task in (
        Task("object", "Object recognition", rate_factor=0.1),
        Task("stylized", "Stylized-object recognition", rate_factor=0.25, rendered=True),
        Task("texture", "Texture perception", rate_factor=0.25, rendered=True),
        Task("color", "Colour estimation", rate_factor=0.001, epochs=40),
        # Not in the paper: what `object` becomes where the labels are numbers.
        Task("regression", "Regression", rate_factor=0.01),
    )
}
