"""Telling the files that locascope wrote in an output folder from a user's own."""

import re
from collections.abc import Iterable
from pathlib import Path

from locascope.support.files import foreign_file

RECORDS = (
    "probe.json",
    "theory.json",
    "study.json",
    "audit.json",
    "inspection.json",
    "evaluation.json",
    "prediction.json",
)

_RECORD = ('{"format":', '{"request":')
# How each text file begins, without its white space. One that was cut short still does.
_BEGINNINGS = {
    **dict.fromkeys((*RECORDS, "verdict.json"), _RECORD),
    "results.csv": ("task,network,family,train_scramble,",),
    "claims.json": ('[{"id":"4.1A","claim":',),
    "summary.json": ('{"network":"toeplitz', '{"runs":['),
    **dict.fromkeys(
        ("report.html", "model.html"),
        (
            '<!doctypehtml><htmllang="en"><head><metacharset="utf-8"><metaname="viewport"content='
            '"width=device-width,initial-scale=1"><metahttp-equiv="Content-Security-Policy"',
        ),
    ),
}
_SHARED = ("results.csv", "report.html", "samples.npz", "figures/*")
_FINDINGS = ("predictions.parquet", "pictures.npz", "review.json.gz")
_WRITTEN_BY = {
    "study": ("study.json",),
    "theory": ("study.json", "theory.json", "summary.json"),
    "probe": (
        "study.json",
        "probe.json",
        "verdict.json",
        "protocol.npz",
        "trained.npz",
        "model.html",
        *_FINDINGS,
    ),
    "audit": ("audit.json", *_FINDINGS),
    "evaluation": ("evaluation.json",),
    "prediction": ("prediction.json",),
    "inspection": ("inspection.json", "sheet.png", *_FINDINGS),
}
_FIGURE = (
    r"(curves|losses|filters)(-[a-z-]+)?|scrambles|tasks|verdict|confusions|regions|networks|"
    "reliance|functions|toeplitz|hierarchy|sharing"
)
_OUTPUT = re.compile(
    rf"(.*/)?(figures/({_FIGURE})\.(png|pdf)|data/[0-9a-f]{{16}}/.*|runs/[^/]+-[0-9a-f]{{12}}/.*|"
    rf"{'|'.join(_BEGINNINGS)}|(samples|pictures|protocol|trained)\.npz|predictions\.parquet|test_labels\.npy|"
    r"review\.json\.gz|sheet\.png|files(-\d+)?\.csv)"
)


def is_ours(path: Path, *, whole: bool = False) -> bool:
    """Say whether locascope wrote this text file. Unless `whole`, a remnant counts too."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = re.sub(rb"[\s\0]", b"", file.read(400)).decode(errors="replace")
    usual = _BEGINNINGS[path.name]
    return start.startswith(usual) or (not whole and any(text.startswith(start) for text in usual))


def check_replaceable(
    folder: Path, kind: str, also: Iterable[str] = (), *, records: bool = True
) -> None:
    """Refuse a folder in which results of this kind would take the place of someone's file.

    Without `records`, those are left for their reader to judge.
    """
    has_runs = not records or any(folder.glob("runs/*-????????????/spec.json"))
    is_output = has_runs or any(
        is_ours(folder / name, whole=name not in RECORDS) for name in _BEGINNINGS
    )
    for pattern in (*_SHARED, *_WRITTEN_BY[kind], *also):
        for path in folder.glob(pattern):
            if path.name in _BEGINNINGS:
                is_foreign = not is_ours(path) and not (has_runs and path.name in RECORDS)
            else:
                is_foreign = not is_output and _OUTPUT.fullmatch(path.as_posix()) is not None
            if is_foreign:
                raise foreign_file(path)


def without_outputs(root: Path, files: list[str]) -> list[str]:
    """Drop what locascope wrote from a list of files below `root`, so that it becomes no class."""
    homes = tuple(
        file[: file.rfind("/") + 1]
        for file in files
        if file.endswith(RECORDS)
        and (root / file).name in RECORDS
        and is_ours(root / file, whole=True)
    )
    return (
        [f for f in files if not (f.startswith(homes) and _OUTPUT.fullmatch(f))] if homes else files
    )
