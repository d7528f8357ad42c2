"""Planning what each protocol needs, and measuring every distinct photo, treatment and reference once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from morphscan.datasets.manifest import Entry, distinct_photos
from morphscan.display import progress_bar
from morphscan.errors import NotAssessed
from morphscan.evaluation.exported import REFERENCE, Export
from morphscan.evaluation.functions import GuardedFunction, Outcome
from morphscan.evaluation.measuring import Faces, Instruments, Job, MeasuredFile, TreatedPhoto, Treatment
from morphscan.evaluation.protocols import MATCHED, ORIGINAL, PROTOCOLS, Look, Match, neutral_ones, treatment_of
from morphscan.workers import map_in_order

Item = TypeVar("Item")
Measured = TypeVar("Measured")


@dataclass(frozen=True)
class Row:
    """One manifest entry under one protocol. `matched_to` is the tool whose look a genuine photo takes."""

    protocol: str
    entry: Entry
    treatment: Treatment
    matched_to: str = ""


@dataclass
class Collection:
    """The rows of a run, and what was measured for them.

    Attributes:
        instruments: What the workers measure with.
        functions: Users' detectors, by name. They run in this process, where their own models are loaded.
        export: Where treated photos go, if anywhere.
        workers: How many processes measure.
        time_limit: Seconds that a file may take for each treatment and model, or None for no limit.
        rows: In the protocols' order, with genuine photos first.
        files: By path.
        references: By path.
        function_scores: By function, path and treatment.
    """

    instruments: Instruments
    functions: dict[str, GuardedFunction]
    export: Export | None
    workers: int
    time_limit: float | None
    rows: list[Row] = field(default_factory=list)
    files: dict[str, MeasuredFile] = field(default_factory=dict)
    references: dict[str, Faces] = field(default_factory=dict)
    function_scores: dict[tuple[str, str, Treatment], Outcome] = field(default_factory=dict)

    def collect(self, entries: list[Entry], protocols: list[str]) -> None:
        """Measure `entries` under `protocols`. Raises `MorphscanError` if a model or the matcher cannot run."""
        morphs = [entry for entry in entries if entry.is_morph]
        genuine = [entry for entry in entries if not entry.is_morph]
        self._measure_references(entries)
        # Morphs go first, because the matched protocols copy their size and compression.
        morph_rows = []
        for name in protocols:
            if treatment := PROTOCOLS[name].morph:
                morph_rows += [Row(name, entry, treatment) for entry in morphs]
        self._measure_photos(morph_rows, "Morphs")
        matches = self._matches([entry for entry in distinct_photos(morphs) if entry.path in self.files])
        genuine_rows = []
        for name in protocols:
            if PROTOCOLS[name].bona_fide == MATCHED:
                for method, match in matches.items():
                    genuine_rows += [Row(name, entry, match, method) for entry in neutral_ones(genuine)]
            else:
                genuine_rows += [Row(name, entry, PROTOCOLS[name].bona_fide) for entry in genuine]
        # Impostor pairs are made of untreated photos, whatever the protocols.
        self._measure_photos(genuine_rows, "Genuine photos", genuine if self.references else [])
        self.rows = sorted(genuine_rows + morph_rows, key=lambda row: protocols.index(row.protocol))

    def photo(self, row: Row) -> TreatedPhoto:
        """What was measured of a row's photo."""
        return self.files[row.entry.path].treated[row.treatment]

    def _measure_references(self, entries: list[Entry]) -> None:
        names = {entry.columns[REFERENCE]: entry.reference for entry in entries if entry.reference}
        tools = self.instruments
        if tools.first.matcher:
            paths = list(dict.fromkeys(names.values()))
            faces = self._in_workers("References", tools.measure_reference, paths, tools.reference_failed)
            self.references = dict(zip(paths, faces, strict=True))
        if self.export:
            pictures = self._in_workers(
                "Exporting references", tools.reference_picture, list(names.values()), lambda _, refusal: refusal.reason
            )
            for name, picture in zip(names, pictures, strict=True):
                if not isinstance(picture, str):  # Otherwise its pairs are left out of the export.
                    self.export.save(picture, REFERENCE, name)

    def _measure_photos(self, rows: list[Row], title: str, also_untreated: list[Entry] | None = None) -> None:
        wanted: dict[str, dict[Treatment, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in rows:
            wanted[row.entry.path][row.treatment].append(row)
        for entry in also_untreated or []:
            wanted[entry.path].setdefault(ORIGINAL, [])
        tools = self.instruments
        jobs: list[Job] = [(path, list(treatments)) for path, treatments in wanted.items()]
        most_treatments = max(map(len, wanted.values()), default=1)
        measured = self._in_workers(title, tools.measure_file, jobs, tools.file_failed, most_treatments)
        for path, file in zip(wanted, measured, strict=True):
            self.files[path] = file
            for treatment, photo in file.treated.items():
                if its_rows := wanted[path][treatment]:
                    self._use_picture(photo, its_rows)
                photo.picture = "not_kept"  # A whole data set's pixels would fill memory.

    def _in_workers(
        self,
        title: str,
        function: Callable[[Item], Measured],
        items: Sequence[Item],
        failed: Callable[[Item, NotAssessed], Measured],
        treatments: int = 1,
    ) -> Iterator[Measured]:
        """Do as `map_in_order` under a progress bar. Each item gets the time limit for each treatment and model."""
        scorings = treatments * max(1, len(self.instruments.models))
        seconds = None if self.time_limit is None else self.time_limit * scorings
        outcomes = map_in_order(function, items, self.workers, failed, seconds, self.instruments.load)
        with progress_bar() as bar:
            yield from bar.track(outcomes, len(items), description=title)

    def _use_picture(self, photo: TreatedPhoto, rows: list[Row]) -> None:
        """Hand one treated picture to the functions and the export. `rows` all speak of it."""
        entry, picture = rows[0].entry, photo.picture
        for name, function in self.functions.items():
            outcome = picture if isinstance(picture, str) else function(picture, entry.name)
            self.function_scores[name, entry.path, rows[0].treatment] = outcome
        if self.export and not isinstance(picture, str):
            for treatment, matched_to in {(treatment_of(row.protocol, entry.is_morph), row.matched_to) for row in rows}:
                self.export.save(picture, treatment, entry.name, matched_to)

    def _matches(self, morphs: list[Entry]) -> dict[str, Match]:
        looks: dict[str, list[Look]] = {entry.method: [] for entry in morphs}
        for entry in morphs:
            if look := self.files[entry.path].look:
                looks[entry.method].append(look)
        return {method: Match.of(its_looks) for method, its_looks in looks.items()}
