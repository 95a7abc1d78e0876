"""From new inputs to batches for a model's learner: a row for each sample or window, in order."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np

from locascope.data.decoding.decode import decode, quiet_decoders
from locascope.data.decoding.decoded import Decoded
from locascope.data.inputs.objects import Inputs
from locascope.data.options import LoadOptions
from locascope.data.parallel import ahead
from locascope.data.readers.ends import VALUES
from locascope.data.recordings.headers import Header, recording_of
from locascope.data.recordings.recording import Recording
from locascope.data.recordings.stretches import TABLE, Span, labelled_spans
from locascope.data.recordings.windows import cut_spans, values_in
from locascope.data.source import Ends, Sample, window_id
from locascope.model.conforming import Stated, conformed
from locascope.model.schema import Schema, UnfitError, UnfitValuesError
from locascope.support.errors import InputError, describe

_PARTS, _HELD_BYTES = 5, 16 << 20  # A thread takes a part of a batch, and prepares at most so much.


class Row(NamedTuple):
    """It is of the input at this `place`, or of a window from the value `start` up to `end`."""

    place: int
    file: str
    start: int | None = None
    end: int | None = None
    problem: str = ""

    @property
    def name(self) -> str:
        return self.file if self.end is None else window_id(self.file, self.start or 0, self.end)


Numbered = list[tuple[int, Sample]]  # Inputs with their places: one, or stretches of one recording.


@contextmanager
def opened_inputs(data: Any, schema: Schema) -> Iterator[Iterator[Sample]]:
    """They come one by one, and can be decoded until the block ends."""
    with ExitStack() as cleanup, quiet_decoders():
        yield Inputs(schema, cleanup).of(data)


def batches(
    inputs: Iterable[Sample], schema: Schema, stated: Stated, size: int
) -> Iterator[tuple[list[Row], np.ndarray | None]]:
    """Yield rows, and (N, C, *shape) levels for those without a problem.

    Threads decode the next inputs meanwhile. Of a long recording they do only the first windows.
    """

    def prepared(together: Numbered) -> Iterator[tuple[Row, np.ndarray | None]]:
        for row, sample in pieces(together, schema, stated):
            yield row, None if sample is None else schema.sized(schema.levels(sample))

    def begun(several: list[Numbered]) -> Iterator[tuple[Row, np.ndarray | None]]:
        rest, done, held = chain.from_iterable(map(prepared, several)), [], 0
        while held < _HELD_BYTES and (piece := next(rest, None)):
            done.append(piece)
            held += 0 if piece[1] is None else piece[1].nbytes
        return chain(done, rest)

    work = ahead(begun, _in_lists(by_recording(inputs), max(size // _PARTS, 1)), 2 * _PARTS)
    for batch in _in_lists(chain.from_iterable(work), size):
        found = [levels for _, levels in batch if levels is not None]
        yield [row for row, _ in batch], np.stack(found) if found else None


def by_recording(inputs: Iterable[Sample]) -> Iterator[Numbered]:
    """Rows of a table that name stretches of one file are read together."""

    def key(numbered: tuple[int, Sample]) -> object:
        return numbered[1].key if numbered[1].ends else numbered[0]

    return (list(together) for _, together in groupby(enumerate(inputs), key))


def as_input(sample: Sample, start: Any, end: Any) -> Sample:
    """Return the input that gives just this window of another, if these are its ends."""
    is_window = isinstance(end, int | np.integer)
    return sample._replace(ends=Ends(str(start), str(end), VALUES, False)) if is_window else sample


def pieces(
    together: Numbered, schema: Schema, stated: Stated
) -> Iterator[tuple[Row, Decoded | None]]:
    """Yield each sample or window as the schema wants it, or nothing beside its `problem`."""
    last, (_, sample) = -1, together[0]
    try:
        for row, piece in _decoded(together, schema, stated):
            try:
                found = conformed(schema, piece, stated)
            except UnfitValuesError as error:
                row, found = row._replace(problem=_problem(row.name, error)), None
            yield row, found
            last = row.place if together[1:] else -1
    except Exception as error:  # Decoders raise all kinds on damaged files.
        for place, _ in together:
            if place > last:
                yield Row(place, sample.key, problem=_problem(sample.key, error)), None


def _decoded(together: Numbered, schema: Schema, stated: Stated) -> Iterable[tuple[Row, Decoded]]:
    place, sample = together[0]
    if isinstance(sample.content, InputError):
        raise sample.content
    if schema.axes == 1 and not schema.are_features:
        found = recording_of(sample.content, stated.rate)
    else:
        found = decode(sample.content, schema.decoded_side, schema.axes)
    if isinstance(found, Recording):
        return _windows(found, together, schema)
    return [(Row(place, sample.key), found)]


def _problem(name: str, error: BaseException) -> str:
    if isinstance(error, UnfitError):
        return f"{name} {error}."
    if isinstance(error, InputError) and type(error.__cause__) is not ValueError:
        return str(error) if name in str(error) else f"{name}: {error}"
    error = error.__cause__ if isinstance(error, InputError) and error.__cause__ else error
    cause = str(error) if type(error) in (ValueError, OSError) else describe(error)
    return f"Cannot read {name}: {cause.rstrip('.')}. Mend or remove it."


def _windows(
    recording: Recording, together: Numbered, schema: Schema
) -> Iterator[tuple[Row, Decoded]]:
    """Cut it as the recordings were cut in training."""
    if not (recording.channels and recording.length):
        raise ValueError("it holds no values")
    ratio = recording.rate / schema.rate if recording.rate and schema.rate else 1
    length, longest = max(round(schema.size[0] * ratio), 1), schema.lengths[1] * ratio + 1
    spans, windows = _spans(recording, together, schema, longest), list[Span]()
    for span in spans:
        start, end = span.start, span.end
        is_cut = end - start > longest or (schema.is_windowed and end - start < length)
        found = list(cut_spans([span], length)) if is_cut else [span]
        if found and found[-1].end < end and not schema.events:
            found.append(span._replace(start=end - length))  # It overlaps, and needs no padding.
        windows += found
    about = {
        "format": recording.format,
        "names": tuple(recording.channels),
        "units": tuple(recording.units),
        "spacing": (1 / recording.rate,) if recording.rate else (),
    }
    for window, values in zip(windows, values_in(recording, windows), strict=True):
        is_whole = window.end - window.start == recording.length and not window.sample.ends
        ends = (None, None) if is_whole else window[:2]
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        yield Row(window.sample.label, window.sample.key, *ends), Decoded(values, about)


def _spans(recording: Recording, together: Numbered, schema: Schema, longest: float) -> list[Span]:
    """Return the stretches to answer for. Each has its input's place as the label of its sample."""
    samples = [sample._replace(label=place) for place, sample in together]
    if schema.events and not samples[0].ends and recording.length > longest:
        notes = recording.annotations.get(schema.events, ())
        inside = [note for note in notes if 0 <= note.start < recording.length]
        if not inside:
            other = "" if schema.events == TABLE else f", or add its {schema.events}"
            raise UnfitError(
                "marks no events, and the model was fitted on windows around such. Give a table "
                f"with the file, start and end of each event{other}"
            )
        samples = [
            as_input(samples[0], note.start, min(note.end, recording.length)) for note in inside
        ]
    header = Header(recording, {}, samples)
    return labelled_spans([header], (), (), LoadOptions())[0][0]


def _in_lists(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    each = iter(items)
    while few := list(islice(each, size)):
        yield few
