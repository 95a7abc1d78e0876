"""What a column's heading hints at. It settles only what the data cannot."""

GROUP_WORDS = {"group", "patient", "scene", "subject"}
THING_WORDS = GROUP_WORDS | {
    *["video", "lesion", "slide", "case", "series", "clip", "recording", "participant"],
    *["user", "person", "speaker", "actor", "volunteer"],
}
ID_WORDS = {"id", "uid", "no", "nr", "num", "number", "name", "code", "key", "index", "idx"}
PLACE_WORDS = {
    *["site", "hospital", "institution", "centre", "center", "clinic", "lab", "domain"],
    *["scanner", "device"],
}
SOURCE_WORDS = PLACE_WORDS | {
    "source",
    "batch",
    "camera",
    "dataset",
    "cohort",
    "session",
    "recording",
}
SUBCLASS_WORDS = {"subclass", "subtype", "sublabel", "subcategory", "breed", "fine"}
