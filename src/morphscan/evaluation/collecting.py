"""Planning what each protocol needs, and measuring every distinct photo, treatment and reference once."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from morphscan.datasets.manifest import Entry, distinct_photos
from morphscan.display import progress_bar
from morphscan.errors import NotAssessed
from morphscan.evaluation.exported import REFERENCE, Export
from morphscan.evaluation.functions import GuardedFunction, Outcome
from morphscan.evaluation.measuring import Faces, Instruments, MeasuredFile, TreatedPhoto, Treatment, pixels_only
from morphscan.evaluation.protocols import MATCHED, ORIGINAL, PROTOCOLS, Match, neutral_ones, treatment_of
from morphscan.photos.decode import decode
from morphscan.workers import map_in_order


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
        rows: In the protocols' order, with genuine photos first.
        files: By path.
        references: By path.
        function_scores: By function, path and treatment.
    """

    instruments: Instruments
    functions: dict[str, GuardedFunction]
    export: Export | None
    workers: int
    rows: list[Row] = field(default_factory=list)
    files: dict[str, MeasuredFile] = field(default_factory=dict)
    references: dict[str, Faces] = field(default_factory=dict)
    function_scores: dict[tuple[str, str, Treatment], Outcome] = field(default_factory=dict)

    def collect(self, entries: list[Entry], protocols: list[str]) -> None:
        """Measure `entries` under `protocols`. Raises `MorphscanError` if a model or the matcher cannot run."""
        morphs, genuine = [e for e in entries if e.is_morph], [e for e in entries if not e.is_morph]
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
            faces = map_in_order(
                tools.measure_reference, paths, self.workers, tools.reference_failed, prepare=tools.load
            )
            with progress_bar() as bar:
                self.references = dict(zip(paths, bar.track(faces, len(paths), description="References"), strict=True))
        if self.export:
            for name, path in names.items():
                with suppress(NotAssessed):  # Its pairs are then left out of the export.
                    self.export.save(pixels_only(decode(path)[0]), REFERENCE, name)

    def _measure_photos(self, rows: list[Row], title: str, also_untreated: list[Entry] | None = None) -> None:
        wanted: dict[str, dict[Treatment, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in rows:
            wanted[row.entry.path][row.treatment].append(row)
        for entry in also_untreated or []:
            wanted[entry.path].setdefault(ORIGINAL, [])
        tools = self.instruments
        jobs = [(path, list(treatments)) for path, treatments in wanted.items()]
        measured = map_in_order(tools.measure_file, jobs, self.workers, tools.file_failed, prepare=tools.load)
        with progress_bar() as bar:
            for path, file in zip(wanted, bar.track(measured, len(jobs), description=title), strict=True):
                self.files[path] = file
                for treatment, photo in file.treated.items():
                    if its_rows := wanted[path][treatment]:
                        self._use_picture(photo, its_rows)
                    photo.picture = "not_kept"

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
        by_method = defaultdict(list)
        for entry in morphs:
            by_method[entry.method].append(self.files[entry.path])
        return {
            method: Match.of([file.eye_distance for file in files if file.eye_distance], [f.tables for f in files])
            for method, files in by_method.items()
        }
