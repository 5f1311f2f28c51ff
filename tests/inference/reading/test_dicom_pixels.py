from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_color_lut

from inference.reading import read_study
from inference.reading.brightness import luma
from inference.reading.dicom.frames import read_frames
from inference.reading.dicom.pixels import stored_values
from inference.reading.files import gather
from tests.inference.reading.studies import FILM, film, item, only_image, refusal, write

SAMPLES = Path(pydicom.__file__).parent / "data"
RAMP = FILM / FILM.max()


def values_of(path, tmp_path):
    return np.array([stored_values(frame) for frame in read_frames([path], gather([], tmp_path)[1])])


def compressed(dataset, syntax, data, **options):
    dataset.PixelData = encapsulate([data], **options)
    dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    "MR_small_RLE MR_small_bigendian MR_small_implicit MR_small_jp2klossless MR_small_jpeg_ls_lossless "  # noqa: SIM905
    "MR_small_padded J2K_pixelrep_mismatch JPEG2000 693_J2KI JPEGLSNearLossless_16 JPGExtended image_dfl "
    "ExplVR_BigEnd SC_rgb_rle_16bit_2frame SC_rgb_jpeg_gdcm SC_rgb_jls_lossy_line SC_jpeg_no_color_transform "
    "GDCMJ2K_TextGBR examples_palette examples_rgb_color rtdose_rle".split(),
)
def test_pixels_equal_pydicoms(tmp_path, name):
    path = SAMPLES / "test_files" / f"{name}.dcm"
    dataset = pydicom.dcmread(path)
    expected = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        expected = luma(apply_color_lut(expected, dataset))
    elif dataset.SamplesPerPixel == 3:
        expected = luma(expected)
    is_lossy_jpeg = dataset.file_meta.TransferSyntaxUID in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
    assert np.abs(values_of(path, tmp_path).ravel() - expected.ravel().astype(float)).max() <= is_lossy_jpeg


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLosslessSV1, lambda bits: imagecodecs.jpeg8_encode(bits, lossless=True, bitspersample=12)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda bits: imagecodecs.jpeg2k_encode(bits, codecformat="j2k", bitspersample=12)),
    ],
)
def test_twelve_bits_keep_their_sign_in_any_codec(tmp_path, syntax, encode, signed):
    values = FILM.astype(np.int16) - 1500 if signed else FILM
    data = bytes(encode(values.view(np.uint16) & 0xFFF))
    write(tmp_path, [compressed(film(values, BitsStored=12), syntax, data, fragments_per_frame=2)])
    assert np.array_equal(values_of(tmp_path / "0", tmp_path)[0], values)


def test_compressed_data_that_is_cut_or_of_another_size_is_refused(tmp_path):
    data = bytes(imagecodecs.jpeg8_encode(FILM.astype(np.uint8)))
    for dataset, content in ((film(FILM.astype(np.uint8)), data[:-40]), (film(FILM.T.astype(np.uint8)), data)):
        refusal(write(tmp_path, [compressed(dataset, uid.JPEGBaseline8Bit, content)]), "damaged")
    refusal(write(tmp_path, [compressed(film(), uid.MPEG2MPML, data)]), "compression .MPEG2")


LINEAR = {"WindowCenter": [1000.5, 5], "WindowWidth": [2001, 5]}
TABLE = item(LUTDescriptor=[3072, 0, 12])
TABLE.add_new("LUTData", "OW", (RAMP**2 * 4095).round().astype("<u2").tobytes())


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, RAMP),
        ({"PixelSpacing": [0, 0], "ImageType": ["DERIVED"], "SOPClassUID": uid.SecondaryCaptureImageStorage}, RAMP),
        ({"WindowCenter": 0, "WindowWidth": 0}, RAMP),
        ({"WindowCenter": 50000, "WindowWidth": 10}, RAMP),
        (LINEAR, (FILM / 2000).clip(0, 1)),
        (LINEAR | {"PhotometricInterpretation": "MONOCHROME1"}, 1 - (FILM / 2000).clip(0, 1)),
        ({"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}, 1 - RAMP),
        (
            LINEAR | {"PhotometricInterpretation": "MONOCHROME1", "RescaleSlope": -1, "RescaleIntercept": 2000},
            (FILM / 2000).clip(0, 1),
        ),
        (LINEAR | {"VOILUTFunction": "SIGMOID"}, 1 / (1 + np.exp(-4 * (FILM - 1000.5) / 2001))),
        (LINEAR | {"VOILUTSequence": [TABLE]}, RAMP**2),
        ({"ModalityLUTSequence": [TABLE]}, RAMP**2),
    ],
)
def test_a_film_is_shown_as_its_tags_say(tmp_path, tags, expected):
    assert np.allclose(only_image(write(tmp_path, [film(**tags)])), expected, atol=2e-4)


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_no_preamble_is_needed(tmp_path, implicit, little):
    dataset = film(FILM.astype("<u2" if little else ">u2"))
    del dataset.file_meta
    dataset.save_as(tmp_path / "IM1", implicit_vr=implicit, little_endian=little)
    assert np.allclose(only_image(tmp_path), RAMP)


@pytest.mark.parametrize("declared", [b"ISO_IR 192", b"NO SUCH\0\xff ", b"GB18030   "])
def test_text_never_blocks_pixels(tmp_path, declared):
    path = write(tmp_path, [film(SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Jürgen")]) / "0"
    path.write_bytes(path.read_bytes().replace(b"ISO_IR 100", declared))
    study = read_study([path])
    assert study.patient.name.startswith("M")
    assert np.allclose(study.scan.images[0], RAMP)


@pytest.mark.parametrize("name", ["chrGerm", "chrRuss", "chrH31", "chrH32", "chrI2", "chrX2"])
def test_names_equal_pydicoms(name):
    path = SAMPLES / "charset_files" / f"{name}.dcm"
    (frame,) = read_frames([path], None)
    assert frame.tags.text("PatientName").rstrip("=") == str(pydicom.dcmread(path).PatientName)
