"""Tags come back the same from every form, and a label stays as it was written."""

import csv
import json
import random
import shutil

import datasets
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import soundfile
import torch
from helpers import noise, png_bytes, save_image, tones

import locascope
from locascope import InputError, load_data
from locascope.loading import open_dataset
from locascope.support.files import write_csv

COUNT = 40
IMAGES = noise(COUNT)
IMAGES[:, 0, 0] = np.arange(COUNT)[:, None]  # So that each can be told from its first pixel.
AWKWARD = [
    *(
        "1",
        "01",
        "1.0",
        "1.1",
        "1.10",
        "-1",
        "+1",
        "1e3",
        "007",
        "NA",
        "None",
        "null",
        "nan",
        "N/A",
    ),
    *("True", "=x", "'=x", "@a", "-x", "a,b", "a;b", 'say "hi"', "it's", "golden retriever"),
    *("golden", "retriever", "Cat", "cat", "cat.", " padded ", "[a]", "['a']", "{}", "été", "猫"),
    *("two\nlines", "test", "label", "1,5", "#N/A"),
]


def draw_tags(seed, names=("dog", "fog", "sea", "sun", "tree")):
    """Every tag comes alone once, one sample has none, and many have several."""
    rng = random.Random(seed)
    drawn = [set(rng.sample(names, rng.randint(0, 3))) for _ in range(COUNT - len(names) - 1)]
    return [*({name} for name in names), set(), *drawn]


def labels_of(data):
    """Return each image's tags or class, in the order of `IMAGES`."""
    found = {}
    for split in data.splits.values():
        for image, label in zip(split.images, split.labels, strict=True):
            names = np.array(data.classes, object)
            found[int(image[0, 0, 0])] = (
                set(names[label.numpy() > 0]) if data.has_tags else names[int(label)]
            )
    return [found.get(number) for number in range(COUNT)]


def save_images(root, name="p{}.png"):
    return [save_image(root / "images" / name.format(n), x).name for n, x in enumerate(IMAGES)]


def save_table(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def in_a_cell(write):
    def form(root, tags, rng):
        heading = rng.choice(["labels", "tags", "Finding Labels", "genre"])
        cells = (write(rng.sample(sorted(each), len(each))) for each in tags)
        rows = [["image", heading], *zip(save_images(root), cells, strict=True)]
        return save_table(root / "t.csv", rows, rng.choice(",;\t")).parent

    return form


def in_columns(yes, no):
    def form(root, tags, rng):
        names = rng.sample(sorted(set().union(*tags)), 5)
        rows = [
            [file[:-4], f"P{n // 2}", 20 + n, *(yes if name in tags[n] else no for name in names)]
            for n, file in enumerate(save_images(root))
        ]
        path = save_table(root / "t.csv", [["id", "patient", "age", *names], *rows])
        return rng.choice([path, root])

    return form


def in_rows(root, tags, rng):
    rows = [
        [f, tag] for f, each in zip(save_images(root), tags, strict=True) for tag in each or [""]
    ]
    return save_table(root / "t.csv", [["file", "label"], *rng.sample(rows, len(rows))])


def in_rows_with_absent(root, tags, rng):
    names, files = sorted(set().union(*tags)), save_images(root)
    rows = [[f, name, int(name in tags[n])] for n, f in enumerate(files) for name in names]
    return save_table(root / "t.csv", [["ImageID", "LabelName", "Confidence"], *rows])


def flags(tags):
    return pd.DataFrame(
        {name: [name in each for each in tags] for name in sorted(set().union(*tags))}
    )


def lists(tags):
    return [sorted(each) for each in tags]


def in_file(write):
    def form(root, tags, rng):
        write(pd.DataFrame({"file": save_images(root), "labels": lists(tags)}), root)
        return root

    return form


def in_npz(root, tags, rng):
    table = flags(tags)
    np.savez(
        root / "d.npz",
        x=IMAGES,
        y=table.to_numpy(rng.choice([bool, "u1", "f4"])),
        classes=list(table),
    )
    return root / "d.npz"


def in_npz_lists(root, tags, rng):
    np.savez(root / "d.npz", images=IMAGES, tags=np.fromiter(lists(tags), object))
    return root / "d.npz"


def hub(tags):
    names = sorted(set().union(*tags))
    features = datasets.Features(
        image=datasets.Image(), labels=datasets.Sequence(datasets.ClassLabel(names=names))
    )
    images = [{"bytes": png_bytes(image), "path": None} for image in IMAGES]
    places = [[names.index(name) for name in each] for each in tags]
    return datasets.Dataset.from_dict({"image": images, "labels": places}, features)


def in_parquet(make):
    def form(root, tags, rng):
        make(tags).to_parquet(root / "d.parquet")
        return root / "d.parquet"

    return form


def packed():
    return pd.DataFrame({"image": list(map(png_bytes, IMAGES))})


FORMS = {
    **{
        f"parted by {mark!r}": in_a_cell(mark.join)
        for mark in ("|", ";", ",", ", ", " ", "+", " / ")
    },
    "a Python list": in_a_cell(repr),
    "a tuple": in_a_cell(lambda each: repr(tuple(each))),
    "a NumPy array": in_a_cell(lambda each: str(np.array(each))),
    "a JSON list": in_a_cell(json.dumps),
    "a bare list": in_a_cell(lambda each: f"[{', '.join(each)}]"),
    **{
        f"columns of {yes}": in_columns(yes, no)
        for yes, no in [(1, 0), (1.0, 0.0), (True, False), ("yes", "no"), ("x", "")]
    },
    "rows": in_rows,
    "rows that may say absent": in_rows_with_absent,
    "JSON Lines": in_file(
        lambda t, root: t.to_json(root / "t.jsonl", orient="records", lines=True)
    ),
    "a Parquet table": in_file(lambda t, root: t.to_parquet(root / "t.parquet")),
    "Excel": in_file(lambda t, root: t.to_excel(root / "t.xlsx", index=False)),
    "npz": in_npz,
    "npz of lists": in_npz_lists,
    "the Hub's Parquet": in_parquet(hub),
    "Parquet with lists": in_parquet(lambda tags: packed().assign(tags=lists(tags))),
    "Parquet with columns": in_parquet(lambda tags: packed().join(flags(tags))),
    "the Hub's dataset": lambda root, tags, rng: hub(tags),
    "lists": lambda root, tags, rng: (IMAGES, lists(tags)),
    "sets": lambda root, tags, rng: (IMAGES, tags),
    "texts": lambda root, tags, rng: (IMAGES, np.array(["|".join(each) for each in tags])),
    "a DataFrame of flags": lambda root, tags, rng: (IMAGES, flags(tags).astype(int)),
    "a torch Dataset": lambda root, tags, rng: list(zip(IMAGES, lists(tags), strict=True)),
    "a DataFrame with lists": lambda root, tags, rng: pd.DataFrame(
        {"image": list(IMAGES), "tags": lists(tags)}
    ),
    "a DataFrame with columns": lambda root, tags, rng: flags(tags).assign(image=list(IMAGES)),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", FORMS)
def test_tags_come_back_from_every_form(tmp_path, form, seed):
    source = FORMS[form](tmp_path, tags := draw_tags(seed), random.Random(seed))
    for _ in ("read", "cached"):
        data = load_data(source, None)
        assert data.has_tags and data.classes == ["dog", "fog", "sea", "sun", "tree"]
        assert labels_of(data) == tags and data.train.labels.dtype == torch.float32
        assert data.source.labels.dtype == bool
    single = load_data(source, None, label="sea")
    assert [label == single.classes[1] for label in labels_of(single)] == ["sea" in t for t in tags]


@pytest.mark.parametrize("shape", [(2, 200), (1, 9, 10, 11)])
@pytest.mark.parametrize("kind", [np.asarray, torch.tensor, scipy.sparse.csr_array])
def test_an_array_of_0_and_1_tags_signals_and_volumes(shape, kind):
    marks = flags(draw_tags(0)).to_numpy(int)
    with open_dataset((noise(COUNT, shape), kind(marks)), {"axes": len(shape) - 1}) as dataset:
        assert dataset.target.kind == "tags" and np.array_equal(dataset.labels, marks)


@pytest.mark.parametrize("form", ["columns", "cell"])
def test_a_table_of_signals_has_tags(tmp_path, form):
    table, tags = pd.DataFrame(tones(COUNT)[0]).add_prefix("t"), draw_tags(0)
    more = (
        flags(tags).astype(int)
        if form == "columns"
        else pd.DataFrame({"tags": map("|".join, tags)})
    )
    table.join(more).to_csv(tmp_path / "t.csv", index=False)
    table.join(more).to_parquet(tmp_path / "t.parquet")
    for source in (tmp_path / "t.csv", tmp_path / "t.parquet", table.join(more)):
        dataset = load_data(source).source
        assert np.array_equal(dataset.labels, flags(tags)) and tuple(dataset.sizes[0]) == (64,)


def test_a_data_of_tags_is_sampled_and_read_again_and_a_study_refuses_it(tmp_path):
    tags = [{"common"} | ({"rare"} if n % 10 == 0 else set()) for n in range(COUNT)]
    data = load_data((IMAGES, tags), None)
    fewer = data.sample(10, 4)
    assert fewer.has_tags and len(fewer.train) == 10 and fewer.train.labels[:, 1].sum() >= 1
    with open_dataset(data, {}) as dataset:
        assert dataset.target == data.source.target and dataset.labels.sum(0).tolist() == [COUNT, 4]
    assert labels_of(load_data(data, label="rare"))[:2] == ["rare", "not rare"]
    for source in (data, (IMAGES, tags)):
        with pytest.raises(InputError, match="--label TAG"):
            locascope.Study(data=source, networks="shallow-fc").run(tmp_path)


def test_both_forms_side_by_side_give_one_reading_and_no_column(tmp_path):
    tags, files = (
        draw_tags(0, ("N/A", "Music", "Musical", "Sci-Fi", "Film noir")),
        save_images(tmp_path),
    )
    table = flags(tags).astype(int).assign(Id=files, Genre=lists(tags))
    table.to_csv(tmp_path / "t.csv", index=False)
    for options in ({}, {"label": "Genre"}):
        data = load_data(tmp_path, None, **options)
        assert labels_of(data) == tags and not {"Genre", "Music"} & set(data.source.columns)
    table.drop(columns="Genre").to_csv(tmp_path / "t.csv", index=False)
    table[["Id", "Genre"]].to_csv(tmp_path / "u.csv", index=False)
    assert labels_of(load_data(tmp_path, None)) == tags
    table[["Id", "Genre"]].assign(Genre=lists(tags[::-1])).to_csv(tmp_path / "u.csv", index=False)
    with pytest.raises(InputError, match="several tables"):
        load_data(tmp_path)


def read_cells(cells, **options):
    labels = [cells[number % len(cells)] for number in range(COUNT)]
    return load_data(
        pd.DataFrame({"image": list(IMAGES), "label": labels}), None, **options
    ), labels


@pytest.mark.parametrize(
    "names",
    [
        ["golden retriever", "labrador retriever", "poodle", "toy poodle", "beagle"],
        ["no tumor", "tumor"],
        ["red oak", "white oak", "red maple", "white maple"],
        ["non demented", "very mild demented", "mild demented", "moderate demented"],
        ["sea", "lion", "sea lion", "lawn mower", "oak tree", "pine tree"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus", "hen"],
        ["Pepper, bell", "Pepper, chili", "Tomato"],
        ["0+0", "3+3", "3+4", "4+3", "4+4", "negative"],
        ["A+", "A-", "AB+", "B+", "ER+/PR+", "ER-/PR-"],
        ["T-shirt/top", "Trouser", "Ankle boot"],
        ["Sleep stage W", "Sleep stage 1", "Sleep stage 2", "Sleep stage R"],
        [
            "Apple leaf",
            "Apple rust leaf",
            "Apple scab leaf",
            "Tomato leaf",
            "Tomato leaf late blight",
        ],
        ["Speed limit 20", "Speed limit 30", "End of speed limit 30", "Stop"],
        ["NA", "EU", "None", "null", "[unknown]"],
        ["1", "01", "1.0", "2"],
        ["1.1", "1.10", "2.1"],
        ["007", "010", "250.01"],
    ],
)
def test_names_stay_whole_and_as_they_were_written(names):
    data, labels = read_cells(names)
    assert not data.has_tags and labels_of(data) == labels


@pytest.mark.parametrize(
    "cells",
    [
        [
            "clear forest",
            "haze forest",
            "clear forest river",
            "clear farm forest road",
            "cloudy",
            "haze forest river",
            "clear river",
        ],
        ["scab", "rust", "complex", "scab complex", "healthy"],
        ["16 0", "7 1 2 0", "5", "1", "25 2"],
        ["1,2", "3", "1,2,3", "2"],
        ["golden retriever,ball", "ball", "poodle,ball", "poodle", "golden retriever,poodle"],
        ["a;b", "b;c", "a;c"],
    ],
)
def test_a_whole_column_shows_that_it_holds_tags(cells):
    data, labels = read_cells(cells)
    mark = next(mark for mark in ";, " if mark in "".join(cells))
    assert labels_of(data) == [set(label.split(mark)) for label in labels]


@pytest.mark.parametrize(
    "cells", [["apple", "ripe apple", "pear", "ripe pear"], ["a b", "b c", "a c", "c d", "b d"]]
)
def test_spaces_that_could_mean_either_stop_and_either_can_be_said(cells):
    with pytest.raises(InputError, match="--classes or --tags"):
        read_cells(cells)
    data, labels = read_cells(cells, numeric=False)
    assert labels_of(data) == labels
    assert labels_of(read_cells(cells, tags=True)[0]) == [set(label.split()) for label in labels]


def test_what_is_unclear_about_tags_stops(tmp_path):
    table = flags(draw_tags(0)).astype(int).assign(image=list(IMAGES))
    with pytest.raises(InputError, match="-1 for 'dog'.*uncertain"):
        load_data(table.assign(dog=table.dog - (table.index == 3)))
    with pytest.raises(InputError, match="could be the label.*--tags"):
        load_data(table.assign(kind=list("ab") * 20))
    assert load_data(table.assign(kind=list("ab") * 20), tags=True).has_tags
    with pytest.raises(InputError, match="label is missing .*--tags"):
        read_cells(["rust", "", "scab"])
    assert labels_of(read_cells(["rust", "", "scab"], tags=True)[0])[:2] == [{"rust"}, set()]
    with pytest.raises(InputError, match="if 'NA' is a class, say --classes"):
        read_cells(["1", "2", "NA"])


@pytest.mark.parametrize("hidden", ["", 0, -1])
def test_a_test_split_without_tags_is_left_out(hidden):
    table = flags(draw_tags(0)).astype(int).astype(object)
    table.iloc[30:] = hidden
    data = load_data(table.assign(image=list(IMAGES), split=["train"] * 30 + ["test"] * 10), None)
    assert labels_of(data) == [*draw_tags(0)[:30], *[None] * 10]


def test_one_split_may_write_1_where_another_writes_1_0(tmp_path):
    rows = [
        [file, n % 2 if n < 30 else float(n % 2)] for n, file in enumerate(save_images(tmp_path))
    ]
    save_table(tmp_path / "train.csv", [["file", "label"], *rows[:30]])
    save_table(tmp_path / "test.csv", [["file", "label"], *rows[30:]])
    assert load_data(tmp_path).classes == ["0", "1"]


@pytest.mark.parametrize("seed", range(30))
def test_awkward_names_go_round_every_table(tmp_path, seed):
    rng = random.Random(seed)
    names = rng.sample(AWKWARD[: 9 if seed % 5 == 0 else None], 5)
    kind = "tags" if seed % 2 else "classes"
    labels = draw_tags(seed, names) if seed % 2 else [names[n % 5] for n in range(COUNT)]
    cells = ["|".join(sorted(each)) for each in labels] if seed % 2 else labels
    files = [f"images/{file}" for file in save_images(tmp_path / "d")]
    header = [
        "file",
        "label",
        "split",
        "group",
        "made_split",
        "first_label",
        "first_split",
        "label_kind",
    ]
    rows = [
        [f, cell, "train", "", "", cell, "train", kind]
        for f, cell in zip(files, cells, strict=True)
    ]
    write_csv(tmp_path / "files.csv", header, rows)
    for table in (tmp_path / "files.csv", pd.DataFrame(rows, columns=header)):
        data = load_data(
            tmp_path / "d", None, labels=table, encoding="cp1252" if seed % 3 else None
        )
        assert labels_of(data) == labels and not data.source.columns
        assert np.array_equal(data.source.first_labels, data.source.labels)

    header = [
        "file",
        "predicted",
        "probability",
        *(f"p_{n}" for n in names),
        "problem",
        "familiar",
        "to_label",
        "label",
    ]
    wanted = [label if label and n % 4 else None for n, label in enumerate(labels)]
    rows = [
        [f, cells[n], 0.5, *[0.2] * 5, "", "yes", "no", cells[n] if wanted[n] else ""]
        for n, f in enumerate(files)
    ]
    write_csv(
        tmp_path / "answers.csv",
        header,
        [*rows[:-1], ["gone.png", *[""] * 7, "no such file", "", "", ""]],
    )
    data = load_data(tmp_path / "d", None, labels=tmp_path / "answers.csv")
    assert labels_of(data) == [*wanted[:-1], None] and not data.source.columns
    unlabelled = [e.count for e in data.source.account if e.role == "as unlabelled"]
    assert unlabelled == [[*wanted[:-1], None].count(None)] * 2


def test_label_kind_settles_numbers_too(tmp_path):
    rows = [[file, f"{n % 2}|{n % 3}", "numbers"] for n, file in enumerate(save_images(tmp_path))]
    save_table(tmp_path / "t.csv", [["file", "label", "label_kind"], *rows])
    assert load_data(tmp_path).source.labels[5].tolist() == [1, 2]


LEAVES = ["healthy", "leaf rust", "rust"]


def answers(has_tags):
    """Every seventh image is unlabelled."""
    return [
        None if n % 7 == 6 else [LEAVES[n % 3], *LEAVES[:1] * (has_tags and n % 3 > 0 and n % 2)]
        for n in range(COUNT)
    ]


def label_studio(root, chosen, form):
    tasks, rows = [], []
    for n, (file, names) in enumerate(zip(save_images(root, "p {}.png"), chosen, strict=True)):
        image = [
            f"/data/upload/3/0a1b2c{n:02}-{file.replace(' ', '_')}",
            f"/data/local-files/?d=images%2F{file.replace(' ', '%20')}",
        ][n % 2]
        votes = [] if names is None else [names, names[::-1], ["rust"]] if n % 5 == 0 else [names]
        results = [
            [{"type": "choices", "from_name": "state", "value": {"choices": vote}}]
            for vote in votes
        ]
        annotations = [{"id": n, "completed_by": who, "result": r} for who, r in enumerate(results)]
        tasks.append(
            {
                "id": n,
                "data": {"image": image},
                "annotations": [*annotations, {"was_cancelled": True, "result": []}],
            }
        )
        rows += [
            {
                "annotation_id": n,
                "annotator": who,
                "state": vote[0] if len(vote) == 1 else {"choices": vote},
                "id": n,
                "image": image,
                "lead_time": n / 3,
            }
            for who, vote in enumerate(votes)
        ] or [{"id": n, "image": image}]
    if form == "csv":
        table = pd.DataFrame(rows)
        table["state"] = table.state.map(
            lambda cell: json.dumps(cell) if isinstance(cell, dict) else cell
        )
        table.to_csv(root / "project-3.csv", index=False)
    else:
        (root / "project-3.json").write_text(json.dumps(tasks if form == "json" else rows))


def cvat(root, chosen, form):
    files = save_images(root)
    if form == "xml":
        tags = ["".join(f"<tag label={name!r}/>" for name in names or ()) for names in chosen]
        images = (
            f'<image id="{n}" name="{file}">{tags[n]}</image>' for n, file in enumerate(files)
        )
        (root / "annotations.xml").write_text(
            f"<annotations><version>1.1</version>{''.join(images)}</annotations>"
        )
    elif form == "txt":
        (root / "synsets.txt").write_text("\n".join(LEAVES))
        lines = (
            " ".join([file, *(str(LEAVES.index(name)) for name in chosen[n] or ())])
            for n, file in enumerate(files)
        )
        (root / "default.txt").write_text("\n".join(lines))
    elif form == "datumaro":
        items = [
            {
                "id": file[:-4],
                "annotations": [
                    {"type": "label", "label_id": LEAVES.index(name)} for name in chosen[n] or ()
                ],
            }
            for n, file in enumerate(files)
        ]
        (root / "annotations").mkdir()
        whole = {
            "categories": {"label": {"labels": [{"name": name} for name in LEAVES]}},
            "items": items,
        }
        (root / "annotations" / "default.json").write_text(json.dumps(whole))
    else:
        for n, file in enumerate(files):
            for name in chosen[n] or ["no_label"]:
                save_image(root / name / file, IMAGES[n])
        shutil.rmtree(root / "images")


@pytest.mark.parametrize("has_tags", [False, True])
@pytest.mark.parametrize(
    ("export", "form"),
    [
        *((label_studio, form) for form in ("json", "json-min", "csv")),
        *((cvat, form) for form in ("xml", "txt", "datumaro", "folders")),
    ],
)
def test_exports_are_read_as_they_come(tmp_path, capsys, export, form, has_tags):
    export(tmp_path / "d", chosen := answers(has_tags), form)
    for source in (tmp_path / "d", shutil.make_archive(tmp_path / "export", "zip", tmp_path / "d")):
        data = load_data(source, None)
        assert data.classes == LEAVES and not {"lead_time", "annotator"} & set(data.source.columns)
        assert labels_of(data) == [
            names and (set(names) if has_tags else names[0]) for names in chosen
        ]
        said = " ".join(capsys.readouterr().err.split())
        assert "5 files have no label" in said or "5 rows have no label" in said
        assert "13.png" in said


def test_stretches_that_overlap_give_their_windows_both_tags(tmp_path):
    rows = []
    for number in range(6):
        soundfile.write(tmp_path / f"{number}.wav", tones(6, 1600)[0][number] / 4, 100)
        rows += [
            [f"{number}.wav", 0, 8, "wren"],
            [f"{number}.wav", 4, 12, "great tit"],
            [f"{number}.wav", 12, 16, "wren"],
        ]
    save_table(tmp_path / "t.csv", [["file", "Begin Time (s)", "End Time (s)", "species"], *rows])
    dataset = load_data(tmp_path).source
    found = dict(zip(dataset.ids, dataset.target.texts(dataset.labels), strict=True))
    wanted = ["wren"] * 2 + ["great tit|wren"] * 2 + ["great tit"] * 2 + ["wren"] * 2
    assert [found[f"3.wav@{start}-{start + 200}"] for start in range(0, 1600, 200)] == wanted


@pytest.mark.parametrize("form", ["columns", "cell"])
def test_the_columns_of_a_recording_give_tags(tmp_path, form):
    walks, turns = np.arange(1600) // 400 % 2, np.arange(1600) // 800
    cells = np.array(["rest", "walk", "turn", "turn|walk"])[walks + 2 * turns]
    for number in range(4):
        table = pd.DataFrame({"time": np.arange(1600) / 100, "acc": tones(4, 1600)[0][number]})
        more = {"walk": walks, "turn": turns} if form == "columns" else {"label": cells}
        table.assign(**more).to_csv(tmp_path / f"r{number}.csv", index=False)
    if form == "columns":
        with pytest.raises(InputError, match="walk, turn. Choose with --label.*--tags"):
            load_data(tmp_path)
    dataset = load_data(tmp_path, tags=form == "columns").source
    texts = dataset.target.texts(dataset.labels)[:8:2].tolist()
    assert texts == ["" if form == "columns" else "rest", "walk", "turn", "turn|walk"]
    assert dataset.channels == 1
