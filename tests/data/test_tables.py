import pytest
from helpers import noise, save_classes, save_image

from locascope import InputError, load_data

NAMES = ["a 1", "é2", "c3", "d4"]


@pytest.fixture
def load(tmp_path):
    """Load a table of four images, and return each image's label in the order of `NAMES`."""
    for number, name in enumerate(NAMES):
        save_image(tmp_path / "img" / f"{name}.PNG", noise(1)[0] * 0 + number)

    def load_table(text, saved_as="utf-8", **options):
        (tmp_path / "labels.csv").write_bytes(text.encode(saved_as))
        data = load_data(tmp_path, **options)
        found = {
            image.max().item(): data.classes[label] if data.classes else label.tolist()
            for split in data.splits.values()
            for image, label in zip(split.images, split.labels, strict=True)
        }
        return [found.get(number) for number in range(4)]

    return load_table


def rows(pattern, labels="xyxy"):
    return "".join(
        pattern.format(name, label, i=i)
        for i, (name, label) in enumerate(zip(NAMES, labels, strict=True))
    )


@pytest.mark.parametrize(
    "text",
    [
        "file,label\n" + rows("img/{}.PNG,{}\n"),
        "file;label\r\n" + rows("img\\{}.PNG;{}\r\n"),
        "\ufefffile,label\n" + rows("{},{}\n"),
        "My survey, March 2024\n\nimage,class\n" + rows("{}.png,{}\n\n,\n"),
        "Survey;;\nBild;Art\n" + rows("{};{};\n"),
        "sep=;\nfile;label\n" + rows("{};{}\n"),
        rows("{}.PNG,{}\n"),
        rows("{}\t{}\r"),
        ",label,path,width\n" + rows("{i},{1},C:\\Users\\me\\img\\{0}.PNG,8\n"),
        '"file", "label"\n' + rows('"{}", "{}" \n'),
        "image,x,y\n" + rows("{},{}\n", ["1.0,0.0", "0.0,1.0"] * 2),
        "file,label\n" + rows("{},{}\n") + "file,label\nc3,x\n",
    ],
)
def test_tables_as_people_keep_them(load, text):
    assert load(text) == list("xyxy")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encodings(load, encoding):
    assert load("file,label\n" + rows("{},{}\n", "éüéü"), encoding) == list("éüéü")


def test_numbers_are_classes_or_targets(load):
    text = "file;{}\n" + rows("{};{}\n", ["2", "10", "2", "100"])
    assert load(text.format("label")) == ["2", "10", "2", "100"]
    assert (
        load(text.format("age"))
        == load(text.format("label"), numeric=True)
        == [[2], [10], [2], [100]]
    )
    assert load("file;mass\n" + rows("{};{}\n", ["0,5", "1,25", "-2", "3"])) == [
        [0.5],
        [1.25],
        [-2],
        [3],
    ]
    assert load("file,u,v\n" + rows("{},{},{i}\n", "5678"), label=["v", "u"])[1] == [1, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\nz9,x\n" + rows("{},{}\n"), r"z9 \(labels.csv, line 2\): there is no such"),
        ("file,label\n" + rows("{},{}\n", ["x", "y", "", "y"]), "line 4.*label is missing"),
        ("file,label\n" + rows("{},{}\n") + "c3,y\n", "two labels"),
        ("file,kind,site\n" + rows("{},{},{i}\n"), "kind, site. Choose with --label"),
        ("file,label,split\n" + rows("{},{},fold{i}\n"), "none of train, val, test and dropped"),
        ("file,label\nnothing.png,x\n", "names an image that is there"),
    ],
)
def test_faults_are_named_by_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_misspelt_column_gets_a_suggestion(load):
    with pytest.raises(InputError, match="Did you mean 'kind'"):
        load("file,kind,site\n" + rows("{},{},{i}\n"), label="knid")


def test_a_table_that_is_not_of_labels_leaves_class_folders_alone(tmp_path):
    (save_classes(tmp_path) / "credits.csv").write_text("file,author\n0.png,me\n7.png,you\n")
    assert load_data(tmp_path).classes == ["cat", "dog"]


@pytest.mark.parametrize(("column", "options"), [("patient_id", {}), ("ward", {"group": "ward"})])
def test_groups_stay_on_one_side(tmp_path, column, options):
    lines = [f"file,label,{column}"]
    for number, pixels in enumerate(noise(60)):
        pixels[0, 0] = number // 6
        save_image(tmp_path / f"{number}.png", pixels)
        lines.append(f"{number}.png,{'ab'[number % 2]},p{number // 6}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    data = load_data(tmp_path, None, **options)
    train, test = (set(split.images[:, 0, 0, 0].tolist()) for split in (data.train, data.test))
    assert (len(train), len(test), train & test) == (8, 2, set())


@pytest.mark.parametrize("cell", ["#DIV/0!", "(3.75)", "1 200,5", "about 2", "inf", "\u22123.5"])
def test_one_odd_cell_does_not_turn_targets_into_classes(load, cell):
    with pytest.raises(InputError, match=r"line 4.*not a plain number"):
        load("file;mass\n" + rows("{};{}\n", ["0.5", "1.25", cell, "3"]))


def test_an_empty_label_column_is_not_replaced_by_another(load):
    with pytest.raises(InputError, match="no column of labels"):
        load("file,label,site\n" + rows("{},,{}\n"))


@pytest.mark.parametrize(
    ("names", "classes", "said"),
    [
        (
            ["oak", "oak", "Oak", "oak.", "\uff4f\uff41\uff4b", "elm"],
            ["elm", "oak"],
            "joined: 'Oak' as",
        ),
        (["A", "a", "B+", "B", "B", "B"], ["A", "B", "B+", "a"], "kept apart: A, B, B+, a"),
    ],
)
def test_labels_spelt_nearly_alike_make_no_class_in_silence(capsys, names, classes, said):
    assert load_data((noise(12), names * 2)).classes == classes
    assert said in " ".join(capsys.readouterr().err.split())
    assert len(load_data((noise(12), names * 2), numeric=False).classes) == len(set(names))


def test_a_degree_sign_in_cp1252(tmp_path):
    lines = [
        f"{save_image(tmp_path / f'{n}.png', x).name},°{'CF'[n % 2]}"
        for n, x in enumerate(noise(40))
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *lines]), "cp1252")
    assert load_data(tmp_path).classes == ["°C", "°F"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1252", ["°C", "°F"]), ("shift_jis", ["猫", "犬"]), ("gbk", ["正常", "异常"])],
)
def test_a_guessed_encoding_is_named_and_can_be_set(load, tmp_path, capsys, encoding, names):
    text = "file,label\n" + rows("{},{}\n", names * 2).replace("é2", "e2")
    (tmp_path / "img" / "é2.PNG").rename(tmp_path / "img" / "e2.PNG")
    load(text, encoding)
    assert "not UTF-8 was read: labels.csv as" in " ".join(capsys.readouterr().err.split())
    assert load(text, encoding, encoding=encoding) == names * 2
    assert "UTF-8" not in capsys.readouterr().err
