"""Writers for the files that the decoder's tests need, made from the formats' own descriptions."""

import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from conftest import HOPPER
from PIL import Image

from morphscan.errors import NotAssessed
from morphscan.photos.decode import decode

JPEG = HOPPER.read_bytes()
PHOTO = Image.open(HOPPER).convert("RGB")
SMALL = PHOTO.resize((96, 112))


def refusal(source):
    with pytest.raises(NotAssessed) as caught:
        decode(source)
    return caught.value


def only_page(source):
    (page,) = decode(source)
    return page


def distance(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, data)
    return file.getvalue()


def with_chunks(png, *chunks):
    """A PNG with more chunks after its header."""
    framed = (
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body)) for kind, body in chunks
    )
    return png[:33] + b"".join(framed) + png[33:]


def grey_tiff(size, samples, tags, order="<"):
    """One uncompressed strip. Every tag is one 16-bit value."""
    entries = {256: size[0], 257: size[1], 259: 1, 273: 8, 277: 1, 278: size[1], 279: len(samples)} | tags
    directory = b"".join(struct.pack(order + "HHIHH", tag, 3, 1, value, 0) for tag, value in sorted(entries.items()))
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(samples))
    return header + samples + struct.pack(order + "H", len(entries)) + directory + bytes(4)


class Pdf:
    """A PDF of A4 pages, written object by object. Methods that add an object return a reference to it."""

    def __init__(self):
        self.objects, self.pages, self.images = ["", ""], [], {}

    def add(self, dictionary, stream=None):
        if stream is None:
            self.objects.append(f"<<{dictionary}>>".encode())
        else:
            self.objects.append(f"<<{dictionary} /Length {len(stream)}>>\nstream\n".encode() + stream + b"\nendstream")
        return f"{len(self.objects)} 0 R"

    def image(self, picture, extra=""):
        """Of a file's bytes, which are kept, or of a PIL image, which is deflated."""
        if isinstance(picture, bytes):
            data, picture = picture, Image.open(io.BytesIO(picture))
            coding = "DCTDecode" if picture.format == "JPEG" else "JPXDecode"
        else:
            data, coding = zlib.compress(picture.tobytes(), 1), "FlateDecode"
        space = {"RGB": "RGB", "CMYK": "CMYK"}.get(picture.mode, "Gray")
        colours = "" if "/ImageMask" in extra or "/ColorSpace" in extra else f"/ColorSpace /Device{space}"
        return self.add(
            f"/Subtype /Image /Width {picture.width} /Height {picture.height} {colours} "
            f"/BitsPerComponent {1 if picture.mode == '1' else 8} /Filter /{coding} {extra}",
            data,
        )

    def draw(self, picture, x=400, y=650, width=102.4, height=120, extra=""):
        """The operators that place a picture, or an object that has been added."""
        name = f"/I{len(self.images)}"
        self.images[name] = picture if isinstance(picture, str) else self.image(picture, extra)
        return f"q {width} 0 0 {height} {x} {y} cm {name} Do Q\n"

    def resources(self, extra=""):
        images = " ".join(f"{name} {reference}" for name, reference in self.images.items())
        font = "/Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>> >>"
        return f"/Resources <</XObject <<{images}>> {font} {extra}>>"

    def form(self, operators, box="0 0 595 842"):
        return self.add(f"/Subtype /Form /BBox [{box}] {self.resources()}", operators.encode())

    def page(self, operators="", extra="", resources="", contents=None):
        text = "BT /F 14 Tf 60 780 Td (Passport application) Tj ET 60 700 200 24 re S\n"
        contents = contents or self.add("", (text + operators).encode())
        box = "/MediaBox [0 0 595 842]"
        self.pages.append(
            self.add(f"/Type /Page /Parent 2 0 R {box} /Contents {contents} {self.resources(resources)} {extra}")
        )
        return self

    def save(self, catalogue="", trailer=""):
        self.objects[0] = f"<</Type /Catalog /Pages 2 0 R {catalogue}>>".encode()
        self.objects[1] = f"<</Type /Pages /Count {len(self.pages)} /Kids [{' '.join(self.pages)}]>>".encode()
        data, table = bytearray(b"%PDF-1.7\n"), "0000000000 65535 f \n"
        for number, body in enumerate(self.objects, 1):
            table += f"{len(data):010} 00000 n \n"
            data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
        count = len(self.objects) + 1
        end = (
            f"xref\n0 {count}\n{table}trailer\n<</Size {count} /Root 1 0 R {trailer}>>\nstartxref\n{len(data)}\n%%EOF\n"
        )
        return bytes(data) + end.encode()


def nist_record(kind, fields):
    body = b"".join(b"\x1d%d.%03d:%b" % (kind, number, value) for number, value in fields.items()) + b"\x1c"
    start = b"%d.001:" % kind
    return kind, start + b"%08d" % (len(start) + 8 + len(body)) + body


def nist_face(image, kind=b"FACE", coding=b"JPEGB", size=(512, 600)):
    return nist_record(
        10, {2: b"1", 3: kind, 6: b"%d" % size[0], 7: b"%d" % size[1], 11: coding, 12: b"RGB", 999: image}
    )


def nist_file(*records):
    listed = b"1\x1f%d" % len(records) + b"".join(b"\x1e%d\x1f01" % kind for kind, _ in records)
    return nist_record(1, {2: b"0500", 3: listed, 4: b"CAR"})[1] + b"".join(data for _, data in records)
