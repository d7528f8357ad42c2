"""ZIP archives, ANSI/NIST files, and what a search of a folder finds."""

import base64
import errno
import gzip
import os
import struct
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from photo_files import JPEG, PHOTO, SMALL, distance, nist_face, nist_file, nist_record, only_page, refusal, zipped

from morphscan.errors import MorphscanError, NotAssessed
from morphscan.photos import archive, sources
from morphscan.photos.decode import decode
from morphscan.photos.encode import encode
from morphscan.photos.find import PhotoWalk
from morphscan.photos.sources import file_on_disk, read_bytes

# Places in an entry of a ZIP's directory.
FLAGS, UNPACKED_SIZE = 8, 24


def written(path, data):
    path.write_bytes(data)
    return path


def names(paths, folder):
    return [Path(path).relative_to(folder).as_posix() for path in paths]


def with_first_entry(data, place, value):
    start = data.index(b"PK\x01\x02") + place
    return data[:start] + value + data[start + len(value) :]


def test_a_zip_is_searched_like_a_folder(tmp_path):
    members = {
        "b/фото.jpg": JPEG,
        "a": JPEG,
        "b/": "",
        "list.csv": "path\n",
        "__MACOSX/._a": b"\0\5",
        "Thumbs.db": b"\0",
    }
    day = written(tmp_path / "day.zip", zipped(members))
    for walk in (PhotoWalk([tmp_path]), PhotoWalk([day])):
        assert names(walk, tmp_path) == ["day.zip/a", "day.zip/b/фото.jpg"]
        assert names(walk.skipped_names, day) == ["Thumbs.db", "list.csv"]
        assert all(read_bytes(path) == JPEG and file_on_disk(path) == str(day) for path in walk)
    PhotoWalk([day / "a"]).require_any_path()
    assert "no member" in refusal(day / "c.jpg").message
    assert os.listdir(tmp_path) == ["day.zip"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_every_member_has_a_name_of_its_own_inside_the_archive(tmp_path):
    stored = ["a.jpg", "a.jpg", "../a.jpg", "/a (2).jpg", "c\\d.jpg"]
    day = written(tmp_path / "day.zip", zipped([(name, bytes([number])) for number, name in enumerate(stored)]))
    found = {Path(path).relative_to(day).as_posix(): read_bytes(path)[0] for path in PhotoWalk([day])}
    assert found == {"a.jpg": 0, "a (2).jpg": 1, "a (3).jpg": 2, "a (2) (2).jpg": 3, "c/d.jpg": 4}


def test_a_directory_is_parsed_once_until_the_archive_changes(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(archive, "ZipFile", lambda file: opened.append(file) or zipfile.ZipFile(file))
    day = written(tmp_path / "day.zip", zipped({f"{number:03}.jpg": str(number) for number in range(300)}))
    with ThreadPoolExecutor(4) as pool:
        assert list(map(int, pool.map(read_bytes, PhotoWalk([day])))) == list(range(300))
    assert len(opened) == 1
    day.write_bytes(zipped({"000.jpg": "new"}))
    assert read_bytes(day / "000.jpg") == b"new"


@pytest.mark.parametrize(("room", "parses"), [(24, 12), (23, 24)])
def test_archives_that_are_read_in_turn_are_kept_while_their_members_fit(tmp_path, monkeypatch, room, parses):
    opened = []
    monkeypatch.setattr(archive, "ZipFile", lambda file: opened.append(file) or zipfile.ZipFile(file))
    monkeypatch.setattr(archive, "_KEPT_MEMBERS", room)
    days = [written(tmp_path / f"{day}.zip", zipped({"a.jpg": str(day), "b.jpg": str(day)})) for day in range(12)]
    for name in ("a.jpg", "b.jpg"):
        assert [int(read_bytes(day / name)) for day in days] == list(range(12))
    assert len(opened) == parses


def test_where_one_photo_is_meant_a_zip_must_hold_one():
    assert distance(only_page(zipped({"a.jpg": JPEG, "notes.txt": "hello"})), PHOTO) == 0
    assert refusal(zipped({"a.jpg": JPEG, "b.jpg": JPEG})).reason == "several_faces"
    assert "nested" in refusal(zipped({"inner.zip": zipped({"a.jpg": JPEG})})).message


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: with_first_entry(data, FLAGS, b"\1"), "encrypted"),
        (lambda data: with_first_entry(data, UNPACKED_SIZE, struct.pack("<I", 2**31)), "over 100 MB"),
        (lambda data: with_first_entry(data, UNPACKED_SIZE, struct.pack("<I", 900)), "damaged"),
        (lambda data: with_first_entry(data, FLAGS + 2, b"\x0c"), "not Deflate"),
        (lambda data: data[:900] + bytes(9) + data[909:], "damaged"),
    ],
)
def test_a_bad_member_gets_its_reason_and_costs_no_other(spoil, words, tmp_path):
    first, second = PhotoWalk([written(tmp_path / "day.zip", spoil(zipped({"a": JPEG, "b.jpg": JPEG})))])
    assert words in refusal(first).message
    assert read_bytes(second) == JPEG


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (zipped({}), "holds no photo"),
        (zipped({"notes.txt": "hello"}), "holds no photo"),
        (zipped({"a.jpg": JPEG})[:9000], "cut short"),
        (zipped({"[Content_Types].xml": "<a/>", "word/media/image1.jpeg": JPEG}), "office document"),
        (zipped({f"{number}.jpg": "" for number in range(6)}), "over 5 members"),
        (zipped({"a.jpg": bytes(10**6)}), "unpacks to"),
    ],
    ids=["empty", "text", "cut", "office", "members", "size"],
)
def test_an_archive_that_cannot_be_searched_gets_a_result_of_its_own(data, words, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MEMBERS", 5)
    monkeypatch.setattr(archive, "UNPACKED_ALLOWANCE", 10**5)
    day = written(tmp_path / "day.zip", data)
    assert list(PhotoWalk([tmp_path])) == [str(day)]
    assert words in refusal(day).message


def test_too_many_members_are_refused_before_the_directory_is_parsed(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)  # Write the ZIP64 records, as a large archive has.
    data = zipped({"a.jpg": JPEG, "b.txt": "hello"})
    assert distance(only_page(data), PHOTO) == 0
    monkeypatch.delattr(archive, "ZipFile")
    count = data.rindex(b"PK\x06\x06") + 32
    assert refusal(data[:count] + struct.pack("<Q", 10**6) + data[count + 8 :]).reason == "too_large"


FINGERPRINT = (4, struct.pack(">I", 30) + b"\x1c\x1d10.001:" + bytes(17))
NAME = nist_record(2, {2: b"0", 18: b"HOPPER"})


def test_a_nist_files_face_has_the_pixels_that_it_has_alone():
    tattoo = nist_face(encode(SMALL, "JPEG"), b"TATTOO")
    assert distance(only_page(nist_file(NAME, FINGERPRINT, tattoo, nist_face(JPEG))), PHOTO) == 0
    assert distance(only_page(nist_file(nist_face(SMALL.tobytes(), coding=b"NONE", size=SMALL.size))), SMALL) == 0
    assert len(decode(nist_file(nist_face(JPEG), nist_face(encode(SMALL, "JPEG2000"), coding=b"JP2L")))) == 2


def test_a_nist_file_that_cannot_be_used_gets_its_reason():
    assert "no Type-10 face" in refusal(nist_file(NAME, FINGERPRINT)).message
    assert "cut short" in refusal(nist_file(nist_face(JPEG), nist_face(JPEG))[:-900]).message
    assert "damaged" in refusal(nist_file(nist_face(JPEG)) * 2).message
    assert refusal(nist_file(*[nist_face(b"x")] * 9)).reason == "too_large"
    assert refusal(nist_file(*[FINGERPRINT] * 1000)).reason == "too_large"


TINY = encode(SMALL.resize((8, 8)), "PNG")


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.sampled_from([zipped({zipfile.ZipInfo("a.png"): TINY}.items()), nist_file(NAME, FINGERPRINT, nist_face(TINY))]),
    st.lists(st.tuples(st.integers(-90, 190), st.integers(0, 255)), min_size=1, max_size=3),
)
def test_a_damaged_container_is_refused_or_gives_its_photo(data, changes):
    data = bytearray(data)
    for place, value in changes:
        data[place] = value
    with suppress(NotAssessed):
        assert only_page(data).size == (8, 8)


def test_only_what_plainly_holds_no_photo_is_skipped(tmp_path):
    skipped = {
        ".hidden": b"\0",
        "Thumbs.db": b"\xd0\xcf\x11\xe0\0",
        "empty": b"",
        "list.csv": "name\nJosé".encode("cp1252"),
        "list.txt": "name".encode("utf-16"),
        "list.xlsx": zipped({"[Content_Types].xml": "<a/>"}),
    }
    found = {
        "application.xml": b"<photo>" + base64.b64encode(JPEG),
        "day.tar.gz": gzip.compress(JPEG),
        "empty.jpg": b"",
        "photo.txt": JPEG,
        "record.dat": nist_file(nist_face(JPEG)),
        "unknown.bin": b"\1\2\3",
    }
    for name, data in (skipped | found).items():
        written(tmp_path / name, data)
    (tmp_path / "share").symlink_to(tmp_path / "not mounted")
    walk = PhotoWalk([tmp_path])
    assert names(walk, tmp_path) == sorted([*found, "share"])
    assert names(walk.skipped_names, tmp_path) == list(skipped)
    assert "mount" in refusal(tmp_path / "share").message
    assert "encoded file" in refusal(tmp_path / "application.xml").message
    assert "not a ZIP" in refusal(tmp_path / "day.tar.gz").message


def test_the_first_twenty_skipped_files_are_named(tmp_path):
    for number in range(25):
        written(tmp_path / f"{number:02}.txt", b"hello")
    walk = PhotoWalk([tmp_path])
    assert list(walk) == list(walk) == []
    assert (walk.skipped, len(walk.skipped_names)) == (25, 20)


@pytest.fixture
def two_folders(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        written(tmp_path / folder / "scan", JPEG)
    return tmp_path


def test_folders_whose_inode_numbers_are_all_zero(two_folders, monkeypatch):
    real = os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path: os.stat_result((real(path).st_mode, 0, *real(path)[2:])))
        assert names(PhotoWalk([two_folders]), two_folders) == ["a/scan", "b/scan"]


def test_a_folder_that_can_be_listed_but_not_entered(two_folders, monkeypatch):
    real = os.stat

    def denied(path):
        if Path(path).parent.name == "a":
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", denied)
        first, _ = PhotoWalk([two_folders])
        message = refusal(first).message
    assert message == "The file cannot be opened: Permission denied."


def test_a_read_that_runs_out_of_memory_says_so(two_folders, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(sources, "open", fail, raising=False)
    with pytest.raises(MemoryError):
        decode(two_folders / "a/scan")


def test_a_url_or_a_table_is_told_what_to_do_instead(tmp_path):
    for url in ("https://example.invalid/a.jpg", Path("s3://bucket/a.jpg"), tmp_path / "gs://bucket/a.jpg"):
        assert "mount" in refusal(url).message
    with pytest.raises(MorphscanError, match="mount"):
        PhotoWalk(["s3://bucket/day"]).require_any_path()
    for table in (b"id,path\n1,a.jpg\n", "id;path".encode("utf-16"), zipped({"[Content_Types].xml": "<a/>"})):
        assert "--list" in refusal(table).message
