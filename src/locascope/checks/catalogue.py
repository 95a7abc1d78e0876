"""Running every check."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from locascope.checks.confounders import by_column, check_variables
from locascope.checks.context import Context
from locascope.checks.findings import Check, Finding, NotTestable, ValueScore
from locascope.checks.labels import check_labels
from locascope.checks.leaks import check_copies, check_groups_and_order
from locascope.checks.shift import check_shift
from locascope.checks.tags import check_tags
from locascope.support.progress import progress_bar
from locascope.variables.roles import Roles

_OF_ALL: tuple[Check, ...] = ("column", "metadata", "color")


@dataclass(frozen=True)
class Checked:
    """The `findings`, the costliest first, and the score for each value of the user's columns."""

    findings: list[Finding]
    by_attribute: list[ValueScore]

    @classmethod
    def of(cls, findings: Iterable[Finding], by_attribute: list[ValueScore]) -> "Checked":
        """A check that found something is not also clear."""
        findings = list(findings)
        alarming = {found.check for found in findings if found.is_found}
        kept = (found for found in findings if found.is_found or found.check not in alarming)

        def rank(found: Finding) -> tuple[bool, bool, float]:
            cost = max(found.cost or 0, 0) if found.is_found else 0
            return not found.is_found, isinstance(found, NotTestable), -cost

        return cls(sorted(kept, key=rank), by_attribute)


def run_checks(context: Context, roles: Roles) -> Checked:
    of_images: tuple[Check, ...] = ("marks", "background") if context.dataset.axes == 2 else ()
    of_images += ("text",) if roles.of("text") else ()
    checks: list[Callable[[Context], list[Finding]]] = [
        check_copies,
        check_groups_and_order,
        *(partial(check_variables, roles=roles, check=check) for check in (*of_images, *_OF_ALL)),
        check_tags,
        check_shift,
        check_labels,
    ]
    findings, by_attribute = [], []
    with progress_bar("Checking", len(checks) + 1) as advance:
        for check in checks:
            findings += check(context)
            advance(1)
        for scores, weak in by_column(context, roles):
            by_attribute += scores
            findings += [weak] if weak else []
    return Checked.of(findings, by_attribute)
