import gzip
import shutil
import stat
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from inference import limits
from inference.errors import Refused
from inference.reading import read_study, unpack_zip
from tests.inference.reading.studies import AFFINE, FILM, HEAD, film, refusal, series, write


def packed(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def refused_in_little_memory(path, match):
    tracemalloc.start()
    try:
        refusal(path, match)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_a_zipped_cd_in_a_folder_is_read_without_its_clutter(tmp_path):
    cd = write(tmp_path / "cd/DICOM", series()).parent
    for name in ("DICOMDIR", ".DS_Store", "Thumbs.db", "viewer.exe", "DICOM/._0", "empty"):
        (cd / name).write_bytes(b"" if name == "empty" else b"MZ" * 300)
    Image.fromarray(FILM).save(cd / "logo.png")
    packed(cd / "viewer.zip", {"../setup": "x"})
    write(cd / "__MACOSX", [film(PatientID="other")])
    shutil.make_archive(tmp_path / "upload/study", "zip", cd)
    study = read_study([tmp_path / "upload"])
    assert np.array_equal(study.scan.voxels, HEAD)
    assert len(study.series) == 1


def test_five_thousand_files_are_taken(tmp_path):
    content = (write(tmp_path, [film(SeriesNumber=2, Modality="CT")]) / "0").read_bytes()
    write(tmp_path, series())
    for number in range(5000):
        (tmp_path / f"ct{number}").write_bytes(content)
    assert [one.images for one in read_study([tmp_path]).series] == [33, 5000]


@pytest.mark.parametrize(("limit", "reason"), [("MAX_FILES", "more than 5 files"), ("MAX_BYTES", "larger than")])
def test_limits(tmp_path, monkeypatch, limit, reason):
    monkeypatch.setattr(limits, limit, 5)
    refusal(write(tmp_path, series()[:6]), reason)


@pytest.mark.parametrize("name", ["../out", "a/../../out", "/out", "..\\out", "C:\\out"])
def test_a_path_may_not_leave_the_archive(tmp_path, name):
    archive = packed(tmp_path / "a.zip", {"fine": "x", name: "x"})
    with pytest.raises(Refused, match="leads outside"):
        unpack_zip(archive, tmp_path / "into", max_files=9, max_bytes=99)
    assert list(tmp_path.iterdir()) == [archive]


def test_unpacking_keeps_to_its_allowance(tmp_path):
    archive, into = packed(tmp_path / "a.zip", {"a/b": "12", "a\\c": "34"}), tmp_path / "into"
    for files, size, reason in ((1, 4, "too many"), (2, 3, "too large")):
        with pytest.raises(Refused, match=reason):
            unpack_zip(archive, into, max_files=files, max_bytes=size)
    assert unpack_zip(archive, into, max_files=2, max_bytes=4) == [into / "a/b", into / "a/c"]


def test_links_are_refused(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    refusal(packed(tmp_path / "a.zip", {link: "target"}), "symbolic link")
    (tmp_path / "loop").symlink_to(tmp_path)
    refusal(tmp_path, "symbolic link")


def test_bombs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)
    zeros = np.zeros((2048, 2048), np.uint16)
    refusal(packed(tmp_path / "a.zip", {"a": zeros.tobytes()}), "zip bomb")
    dataset = film(zeros)
    (tmp_path / "a.gz").write_bytes(gzip.compress((write(tmp_path, [dataset]) / "0").read_bytes()))
    refusal(tmp_path / "a.gz", "too much data")
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    refusal(write(tmp_path, [dataset]) / "0", "too much data")
    (tmp_path / "a.gz").write_bytes(gzip.compress(nibabel.Nifti1Image(zeros.reshape(128, 128, -1), AFFINE).to_bytes()))
    refusal(tmp_path / "a.gz", "too much for a scan")
    for _ in range(limits.MAX_NESTING + 1):
        packed(tmp_path / "a.gz", {"inner": (tmp_path / "a.gz").read_bytes()})
    refusal(tmp_path / "a.gz", "nested too deeply")


def test_a_header_that_claims_an_enormous_image_allocates_nothing(tmp_path):
    refused_in_little_memory(write(tmp_path, [film(Rows=60000, Columns=60000)]), "too large")
    refused_in_little_memory(write(tmp_path, [film(Rows=8000, Columns=8000)]), "cut short")
    refused_in_little_memory(write(tmp_path, [film(NumberOfFrames=2**30)]), "too large")
    header = nibabel.Nifti1Image(HEAD, AFFINE).header
    for side, reason in ((30000, "too large"), (600, "cut short")):
        header.set_data_shape((side,) * 3)
        (tmp_path / "0").write_bytes(header.binaryblock + bytes(100))
        refused_in_little_memory(tmp_path, reason)
    Image.fromarray(FILM).save(tmp_path / "0", "PNG")
    png = bytearray((tmp_path / "0").read_bytes())
    png[16:24] = struct.pack(">2L", 10**5, 10**5)
    png[29:33] = struct.pack(">L", zlib.crc32(png[12:29]))
    (tmp_path / "0").write_bytes(png)
    refused_in_little_memory(tmp_path, "too large")


@pytest.mark.parametrize("kept", [140, 200, 420, 700, -1])
def test_a_cut_slice_refuses_its_series_even_at_the_end_of_the_stack(tmp_path, kept):
    last = write(tmp_path, series()) / "32"
    last.write_bytes(last.read_bytes()[:kept])
    refusal(tmp_path, "cut short")


def test_nothing_to_read(tmp_path):
    refusal(tmp_path, "No scan was found")
    refusal(tmp_path / "absent", "no file or folder")
    refusal(Path(shutil.make_archive(tmp_path / "a", "gztar", write(tmp_path / "in", [film()]))), "Only zip")


def test_reading_needs_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, inference.reading; sys.exit('torch' in sys.modules)"], check=True
    )
