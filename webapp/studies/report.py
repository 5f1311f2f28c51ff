"""One analysis as a PDF."""

import io
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import distribution
from xml.sax.saxutils import escape

from PIL import Image as Picture
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Image, Paragraph, SimpleDocTemplate, Table

from inference.results import NOTICE
from webapp.formatting import in_words, percent
from webapp.studies.models import Analysis
from webapp.studies.pictures import SCALE, heat_layer, image_layer
from webapp.studies.twins import twin_patient, twin_warnings

MARGIN = 18 * mm
WIDTH = A4[0] - 2 * MARGIN
UNDRAWABLE = "\N{REPLACEMENT CHARACTER}"
MUTED, LINE = colors.HexColor("#55666f"), colors.HexColor("#d9e0e4")
BODY = ParagraphStyle("body", fontName="DejaVuSans", fontSize=9, leading=13, spaceAfter=3)
SMALL = ParagraphStyle("small", BODY, fontSize=8, leading=11, textColor=MUTED)
STRONG = ParagraphStyle("strong", BODY, fontName="DejaVuSans-Bold")
HEADING = ParagraphStyle("heading", STRONG, fontSize=11, spaceBefore=12, spaceAfter=5, keepWithNext=True)
TITLE = ParagraphStyle("title", STRONG, fontSize=16, leading=22)


def as_pdf(analysis: Analysis, place: str, about_model: Sequence[str]) -> bytes:
    """`analysis` must have ended."""
    _drawable_letters()
    file = io.BytesIO()
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), MARGIN)
    document = SimpleDocTemplate(file, pagesize=A4, title="Wardround report", author="Wardround", **margins)

    def footer(canvas: Canvas, _: object) -> None:
        canvas.setFont(SMALL.fontName, SMALL.fontSize)
        canvas.drawString(MARGIN, MARGIN / 2, NOTICE)
        canvas.drawRightString(MARGIN + WIDTH, MARGIN / 2, f"Study {analysis.study_id}, page {canvas.getPageNumber()}")

    story = [_text(analysis.definition.title, TITLE), _text(f"Wardround report, {place}", SMALL)]
    story += [*_patient(analysis), *_result(analysis), *_pictures(analysis), *_review(analysis)]
    if analysis.model:
        story += [_text(f"Model {analysis.model}", HEADING), _text(" ".join(about_model))]
    document.build(story, onFirstPage=footer, onLaterPages=footer)
    return file.getvalue()


def _patient(analysis: Analysis) -> Iterator[Flowable]:
    study = analysis.study
    facts = {
        "Patient": study.patient_name,
        "Patient id": study.patient_id or "not given",
        "Age": study.age_in_words,
        "Sex": study.get_sex_display(),
        "Reference": study.reference,
        "Sent as": study.source,
        "Series": next((one["description"] for one in analysis.series if one["used"]), ""),
        "Analysed": f"{analysis.updated:%Y-%m-%d %H:%M} UTC",
    }
    yield _table([[_text(name, SMALL), _text(value)] for name, value in facts.items() if value], [0.18, 0.82])
    if any(UNDRAWABLE in drawable(value) for value in facts.values()):
        yield _text(
            f"{UNDRAWABLE} stands for a letter that this report cannot print. The study's page shows it.", SMALL
        )


def _result(analysis: Analysis) -> Iterator[Flowable]:
    result = analysis.result or {}
    yield _text("No result" if result["reason"] else "Result", HEADING)
    yield _text(result["reason"] or result["summary"], STRONG)
    warnings = [*twin_warnings(twin_patient(analysis.study)), *result["warnings"]]
    yield from (_text(f"Warning: {warning}") for warning in warnings)
    figures = ("score", "threshold", "sensitivity", "specificity")
    rows = [[_text(in_words(name), SMALL) for name in ("finding", "call", *figures)]]
    for finding in result["findings"]:
        cells = [in_words(finding["label"]), in_words(finding["call"]), *(percent(finding[name]) for name in figures)]
        rows.append([_text(cell, BODY if finding["call"] == "absent" else STRONG) for cell in cells])
    if result["findings"]:
        yield _table(rows, [0.27, 0.17, 0.14, 0.14, 0.14, 0.14])


def _pictures(analysis: Analysis) -> Iterator[Flowable]:
    if not analysis.slices:
        return
    index = analysis.key_slice
    plain = Picture.fromarray(image_layer(analysis.prepared_file, index)).convert("RGBA")
    size = (plain.width * SCALE, plain.height * SCALE)
    shown = {f"Slice {index + 1} of {analysis.slices}, as the model saw it.": plain.resize(size)}
    if analysis.heat:
        heat = Picture.fromarray(heat_layer(analysis.study.folder / analysis.heat, index)).resize(size)
        shown["What raised the leading score."] = Picture.alpha_composite(plain.resize(size), heat)
    yield _text("Images", HEADING)
    yield Table([list(map(_image, shown.values())), [_text(text, SMALL) for text in shown]], 62 * mm, hAlign="LEFT")
    if analysis.oriented:
        yield _text("The patient's right is on the left, and the front is at the top.", SMALL)


def _review(analysis: Analysis) -> Iterator[Flowable]:
    yield _text("Clinician's review", HEADING)
    if label := analysis.study.labels.filter(task=analysis.task).first():
        names = ", ".join(map(in_words, label.names))
        yield _text(f"{names}. Labeled by {label.clinician.username} on {label.updated:%Y-%m-%d}.")
    else:
        yield _text("Not reviewed.")


def _image(picture: Picture.Image) -> Image:
    picture.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=92)
    file.seek(0)
    return Image(file, 56 * mm, 56 * mm)


def _table(rows: list[list[Paragraph]], shares: list[float]) -> Table:
    every = ((0, 0), (-1, -1))
    style = [("LINEBELOW", *every, 0.4, LINE), ("VALIGN", *every, "MIDDLE"), ("LEFTPADDING", *every, 0)]
    style += [("TOPPADDING", *every, 1), ("BOTTOMPADDING", *every, 1)]
    return Table(rows, [(WIDTH - 12) * share for share in shares], style=style, spaceBefore=6, spaceAfter=4)


def _text(text: str, style: ParagraphStyle = BODY) -> Paragraph:
    return Paragraph(escape(drawable(text)), style)  # a paragraph reads markup, and would fetch an <img>


def drawable(text: str) -> str:
    """A script that runs from the right would come out backwards, so it is left out like one that the font lacks."""
    letters = _drawable_letters()
    return "".join(
        letter if ord(letter) in letters and unicodedata.bidirectional(letter) not in ("R", "AL") else UNDRAWABLE
        for letter in unicodedata.normalize("NFC", " ".join(text.split()))
    )


@cache
def _drawable_letters() -> frozenset[int]:
    """Also registers the fonts. They come with matplotlib, and unlike reportlab's own they have Greek and Cyrillic."""
    folder = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")
    fonts = [TTFont(name, f"{folder}/{name}.ttf") for name in (BODY.fontName, STRONG.fontName)]
    for font in fonts:
        pdfmetrics.registerFont(font)
    return frozenset.intersection(*(frozenset(font.face.charToGlyph) for font in fonts))
