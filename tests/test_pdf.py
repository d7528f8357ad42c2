import io
import sys
import zlib

import numpy as np
import pypdfium2
import pytest
from conftest import COLLINS
from photo_files import JPEG, PHOTO, SMALL, Pdf, distance, only_page, refusal, zipped
from PIL import Image, ImageChops, ImageFilter, ImageOps

from morphscan.photos import pdf as pdf_module
from morphscan.photos.decode import decode
from morphscan.photos.encode import encode

OTHER = COLLINS.read_bytes()


def form_with(picture, **placement):
    pdf = Pdf()
    return pdf.page(pdf.draw(picture, **placement)).save()


def in_strips(pdf, image, x=60.3, y=300.7, rows=20, dpi=300):
    point = 72 / dpi
    strips = (image.crop((0, top, image.width, min(top + rows, image.height))) for top in range(0, image.height, rows))
    return "".join(
        pdf.draw(strip, x, y - (number * rows + strip.height) * point, strip.width * point, strip.height * point)
        for number, strip in enumerate(strips)
    )


def in_a_field(pdf, picture):
    appearance = pdf.form(pdf.draw(picture, 0, 0), "0 0 102.4 120")
    field = pdf.add(
        f"/Type /Annot /Subtype /Widget /FT /Btn /T (photo) /Rect [60 100 162.4 220] /AP <</N {appearance}>>"
    )
    return f"/Annots [{field}]"


def attached(pdf, name, data):
    file = pdf.add(f"/Type /Filespec /F ({name}) /EF <</F {pdf.add('/Type /EmbeddedFile', data)}>>")
    return f"/Names <</EmbeddedFiles <</Names [({name}) {file}]>> >>"


@pytest.mark.parametrize(
    "picture", [JPEG, encode(SMALL, "JPEG2000"), SMALL, SMALL.convert("L")], ids=["JPEG", "JPEG 2000", "RGB", "grey"]
)
def test_an_embedded_photo_has_the_pixels_that_it_has_alone(picture):
    assert distance(only_page(form_with(picture)), only_page(picture)) == 0


def test_a_form_with_a_logo_notes_and_a_copy_scores_as_its_photo(screener):
    pdf = Pdf()
    logo = Image.radial_gradient("L").resize((64, 64))
    pdf.page(pdf.draw(logo, 20, 20, 40, 40))
    for _ in range(2):
        pdf.page(pdf.draw(logo, 20, 20, 40, 40) + pdf.draw(JPEG))
    data = pdf.page().save()
    assert [page.size for page in decode(data)] == [(64, 64), PHOTO.size]
    assert screener.check(zipped({"form.pdf": data})).score == screener.check(JPEG).score


def test_a_photo_in_a_form_field_keeps_its_pixels_and_has_its_resolution():
    pdf = Pdf()
    page = only_page(pdf.page(extra=in_a_field(pdf, JPEG)).save())
    assert distance(page, PHOTO) == 0
    assert page.info["dpi"] == pytest.approx((360, 360))  # 600 px in 120 points
    assert "page 1" in page.info["note"]


@pytest.mark.parametrize("picture", [JPEG, PHOTO], ids=["JPEG", "deflated"])
def test_a_photo_that_its_frame_crops_is_taken_whole(picture):
    pdf = Pdf()
    frames = "0 0 590 840 re W n 410 660 m 490 660 l 450 760 l W n "
    assert distance(only_page(pdf.page(frames + pdf.draw(picture)).save()), PHOTO) == 0


def test_a_photo_on_a_page_sized_background_is_taken_alone():
    pdf = Pdf()
    paper = Image.linear_gradient("L").resize((210, 297))
    assert distance(decode(pdf.page(pdf.draw(paper, 0, 0, 595, 842) + pdf.draw(JPEG)).save())[1], PHOTO) == 0


@pytest.mark.parametrize(("rows", "turn"), [(7, 0), (150, 0), (150, 90)])
def test_a_scan_in_strips_is_joined_without_changing_a_pixel(rows, turn):
    pdf = Pdf()
    page = only_page(pdf.page(in_strips(pdf, PHOTO, rows=rows), extra=f"/Rotate {turn}").save())
    page = page.rotate(turn, expand=True)
    box = ImageChops.difference(page, Image.new("RGB", page.size, "white")).getbbox()
    assert distance(page.crop(box), PHOTO) == 0


def test_a_scan_in_layers_is_drawn_whole():
    pdf = Pdf()
    blurred = pdf.draw(encode(SMALL.filter(ImageFilter.BoxBlur(9)), "JPEG"), 0, 8, 96, 112)
    holes = Image.new("1", SMALL.size, 0)
    holes.paste(1, (0, 0, 96, 4))
    mask = pdf.image(holes, "/ImageMask true")
    sharp = pdf.draw(SMALL, 0, 8, 96, 112, extra=f"/Mask {mask}")
    page = np.asarray(only_page(pdf.page(blurred + sharp).save().replace(b"0 0 595 842]", b"0 0 096 120]")))
    wanted = np.asarray(SMALL)[20:100]
    assert min(distance(page[top : top + 80, :96], wanted) for top in range(40)) < 4


def test_a_photo_is_taken_as_it_is_shown():
    negative = encode(ImageOps.invert(SMALL), "JPEG", quality=95)
    assert distance(only_page(form_with(negative, extra="/Decode [1 0 1 0 1 0]")), SMALL) < 4
    assert distance(only_page(form_with(ImageOps.flip(SMALL), height=-120)), SMALL) == 0
    pdf = Pdf()
    opacity = Image.new("L", SMALL.size, 255)
    opacity.paste(0, (0, 0, 20, 112))
    shown = Image.composite(SMALL, Image.new("RGB", SMALL.size, "white"), opacity)
    assert distance(only_page(pdf.page(pdf.draw(SMALL, extra=f"/SMask {pdf.image(opacity)}")).save()), shown) == 0


def test_a_page_scanned_at_unequal_resolutions():
    assert only_page(encode(SMALL.resize((192, 112)), "PDF", dpi=(600, 300))).size == SMALL.size


@pytest.mark.parametrize("how", ["beside", "beneath", "next page", "strips", "field", "nested", "pattern", "attached"])
def test_two_faces_are_never_passed_on_one(how, screener):
    pdf = Pdf()
    first, catalogue = pdf.draw(JPEG), ""
    if how in ("beside", "beneath"):
        pdf.page(pdf.draw(OTHER, x=60 if how == "beside" else 400) + first)
    elif how == "next page":
        pdf.page(first).page(pdf.draw(OTHER))
    elif how == "strips":
        pdf.page(first + in_strips(pdf, only_page(OTHER)))
    elif how == "field":
        pdf.page(first, extra=in_a_field(pdf, OTHER))
    elif how == "nested":
        inner = pdf.form(pdf.draw(OTHER, 60, 100))
        pdf.page(first + pdf.draw(pdf.form(pdf.draw(inner, 0, 0, 1, 1)), 0, 0, 1, 1))
    elif how == "pattern":
        tile = pdf.draw(OTHER, 0, 0).encode()
        layout = "/PatternType 1 /PaintType 1 /TilingType 1 /BBox [0 0 103 120] /XStep 999 /YStep 999"
        pattern = pdf.add(f"{layout} {pdf.resources()}", tile)
        first += pdf.draw(Image.linear_gradient("L").resize((4, 16)), 0, 200, 595, 40)
        pdf.page(first + "/Pattern cs /P scn 0 0 103 120 re f", resources=f"/Pattern <</P {pattern}>>")
    else:
        catalogue = attached(pdf.page(first), "photo.jpg", OTHER)
    assert screener.check(pdf.save(catalogue)).reason == "several_faces"


def test_attached_data_is_passed_over_and_an_attached_container_is_refused():
    pdf = Pdf()
    pdf.page(pdf.draw(JPEG))
    assert distance(only_page(pdf.save(attached(pdf, "form.xml", b"<name>Hopper</name>"))), PHOTO) == 0
    assert "nested" in refusal(pdf.save(attached(pdf, "form.pdf", form_with(OTHER)))).message


def test_missing_data_is_unreadable():
    cut = JPEG[: len(JPEG) // 2] + b"\xff\xd9"
    pdf = Pdf()
    pieces = pdf.page(pdf.draw(JPEG, y=500) + pdf.draw(cut, y=380)).save()
    for data in (form_with(JPEG)[:-200], form_with(cut), pieces, b"%PDF-1.4\nnothing\n%%EOF"):
        assert "damaged" in refusal(data).message


def test_a_pdf_without_a_picture_has_no_face():
    assert refusal(Pdf().page().save()).reason == "no_face"


def test_an_encrypted_pdf_is_told_so():
    keys = f"/O <{'11' * 32}> /U <{'22' * 32}>"
    data = Pdf().page().save(trailer=f"/ID [<00> <00>] /Encrypt <</Filter /Standard /V 1 /R 2 /P -4 {keys}>>")
    assert "encrypted" in refusal(data).message


def test_limits_on_pages_and_pixels():
    pdf = Pdf()
    for _ in range(pdf_module.MAX_PDF_PAGES + 1):
        pdf.page()
    assert "20 pages" in refusal(pdf.save()).message
    assert (
        "megapixels" in refusal(form_with(SMALL).replace(b"/Width 96 /Height 112", b"/Width 9999999/Height 99")).message
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_a_page_that_unpacks_past_the_memory_cap_is_too_large(monkeypatch):
    monkeypatch.setattr(pdf_module, "MAX_READER_BYTES", 150_000_000)
    packer = zlib.compressobj(1)
    stream = b"".join(packer.compress(b" " * 10**6) for _ in range(150)) + packer.flush()
    pdf = Pdf()
    assert refusal(pdf.page(contents=pdf.add("/Filter /FlateDecode", stream)).save()).reason == "too_large"
    assert distance(only_page(form_with(JPEG)), PHOTO) == 0


def test_forms_that_other_programs_write():
    document = pypdfium2.PdfDocument.new()
    page, image = document.new_page(595, 842), pypdfium2.PdfImage.new(document)
    image.load_jpeg(io.BytesIO(JPEG))
    image.set_matrix(pypdfium2.PdfMatrix(99, 0, 0, 128, 60, 600))
    page.insert_obj(image)
    page.gen_content()
    document.save(file := io.BytesIO())
    assert distance(only_page(file.getvalue()), PHOTO) == 0
    assert distance(only_page(encode(SMALL.convert("CMYK"), "PDF", quality=95)), SMALL) < 4
