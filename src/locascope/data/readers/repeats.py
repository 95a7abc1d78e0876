"""Several rows on one sample: plain repeats, the answers of annotators, or a row for each tag."""

from collections import Counter

from locascope.data.account import REPEATED, Entry, left_out, used
from locascope.data.options import LoadOptions
from locascope.data.readers.listing import IMAGE_SUFFIXES, is_dicom_name, is_scan, suffix_of
from locascope.data.source import Sample, is_number, words_of
from locascope.data.tag_cells import tags_in
from locascope.data.tags import FLAGS
from locascope.support.errors import InputError
from locascope.support.text import listed

_ANNOTATOR_WORDS = {"annotator", "rater", "worker", "reader", "labeler", "labeller", "grader"}
_SLIPS, _SLIP_SHARE = 3, 0.05  # Fewer samples with two labels are mistakes, and no tags.


def is_recording(name: str) -> bool:
    is_picture = suffix_of(name) in IMAGE_SUFFIXES - {"npy"} or is_scan(name) or is_dicom_name(name)
    return not is_picture


def one_for_each(
    rows: list[Sample], options: LoadOptions, *, are_answers: bool
) -> tuple[list[Sample], list[Entry]]:
    """Join the rows that name one file and stretch. If they `are_answers`, most votes win."""
    groups: dict[object, list[Sample]] = {}
    for row in rows:
        key = (row.content, row.split, row.ends) if isinstance(row.content, str) else row.name
        groups.setdefault(key, []).append(row)
    clashes = [group for group in groups.values() if any(s.label != group[0].label for s in group)]
    if clashes and (are_answers or _have_annotators(clashes)):
        return _by_votes(list(groups.values()))
    if clashes:
        samples = _as_tags(list(groups.values()), clashes, options)
        return samples, used("rows", "each for one tag of a sample", len(rows))
    account = used("rows", "each for one sample", len(groups))
    account += left_out("rows", REPEATED, len(rows) - len(groups), note="")
    return [group[0] for group in groups.values()], account


def _have_annotators(clashes: list[list[Sample]]) -> bool:
    names = [name for name in clashes[0][0].columns if _ANNOTATOR_WORDS & set(words_of(name))]
    return any(
        all(len({s.columns.get(name) for s in group}) == len(group) for group in clashes)
        for name in names
    )


def _by_votes(groups: list[list[Sample]]) -> tuple[list[Sample], list[Entry]]:
    samples, tied, outvoted, agreeing = [], list[str](), list[str](), 0
    for group in groups:
        votes = [str(sample.label) for sample in group]
        (winner, most), *others = Counter(votes).most_common()
        if others and others[0][1] == most:
            tied += [sample.name for sample in group]
            continue
        samples.append(group[votes.index(winner)])
        outvoted += [s.name for s, vote in zip(group, votes, strict=True) if vote != winner]
        agreeing += most
    return samples, [
        *used("rows", "as the answer of most annotators", agreeing),
        *left_out("rows", "since most annotators say otherwise", outvoted),
        *left_out("rows", "since the annotators disagree evenly", tied),
    ]


def _as_tags(
    groups: list[list[Sample]], clashes: list[list[Sample]], options: LoadOptions
) -> list[Sample]:
    first = clashes[0][0]
    other = next(sample for sample in clashes[0] if sample.label != first.label)
    names = {name for group in clashes for sample in group for name in sample.columns}
    varying = {
        name: {s.columns.get(name, "") for group in clashes for s in group}
        for name in sorted(names)
        if any(len({s.columns.get(name) for s in group}) > 1 for group in clashes)
    }
    marks = [
        n for n, cells in varying.items() if {cell.casefold() for cell in cells} <= FLAGS.keys()
    ]
    numeric = [
        n
        for n, cells in varying.items()
        if n not in marks and all(c[:1].isdigit() for c in cells - {""})
    ]
    if numeric and is_recording(str(first.content)) and not (first.ends or options.tags):
        raise InputError(
            f"{first.name} and {other.name} label one recording, and differ in {listed(numeric)}. "
            "If they are stretches, head their ends start and end. If they are tags, say --tags."
        )
    cells = {cell for group in groups for sample in group for cell in sample.label}
    are_values = cells <= FLAGS.keys() or (
        all(map(is_number, cells)) and not "".join(cells).isdigit()
    )
    is_rare = len(clashes) < max(_SLIPS, _SLIP_SHARE * len(groups))
    cannot = len(first.label) > 1 or not isinstance(first.label, list) or options.numeric
    if cannot or (not options.tags and (is_rare or are_values)):
        raise InputError(
            f"One image has two labels: {first.name} says {listed(first.label)}, and {other.name} "
            f"says {listed(other.label)}. Keep one{'' if cannot else ', or say --tags'}."
        )
    # A row may say that its tag is absent. Beside a box's corners, a flag is about that box.
    presence = marks[0] if len(marks) == 1 and not numeric else None
    samples = []
    for group in groups:
        present = [
            s
            for s in group
            if not presence or FLAGS.get(s.columns.get(presence, "").casefold()) == 1
        ]
        tags = frozenset().union(*(tags_in(sample.label[0]) for sample in present))
        columns = {name: cell for name, cell in group[0].columns.items() if name not in varying}
        samples.append(group[0]._replace(label=tags, columns=columns))
    return samples
