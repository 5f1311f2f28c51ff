import numpy as np
import pytest
from pydicom import uid

from inference.reading import read_study
from inference.scans import Patient, ScanKind, Slices
from tests.inference.reading.studies import AFFINE, HEAD, film, image, item, refusal, series, stored_as, write


def assert_is_head(folder, affine=AFFINE, atol=1e-3):
    scan = read_study([folder], ScanKind.BRAIN_T1).scan
    assert np.array_equal(scan.voxels, HEAD)
    assert np.allclose(scan.affine, affine, atol=atol)


def test_order_and_step_come_from_positions(tmp_path):
    slices = series(SliceThickness=1, SpacingBetweenSlices=2)
    for index, one in enumerate(slices):
        one.InstanceNumber = index * 7 % len(slices)
        one.ImagePositionPatient[2] += 0.1 * (index % 2)
    assert_is_head(write(tmp_path, slices))


def test_enhanced_frames_are_put_in_order_and_rescaled_each(tmp_path):
    slices, order = series(), np.random.default_rng(1).permutation(HEAD.shape[2])
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=slices[0].ImageOrientationPatient)],
        PixelMeasuresSequence=[item(PixelSpacing=slices[0].PixelSpacing)],
    )
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=slices[index].ImagePositionPatient)],
            PixelValueTransformationSequence=[item(RescaleSlope=0.5, RescaleIntercept=-int(index))],
        )
        for index in order
    ]
    pixels = ((HEAD + np.arange(len(order), dtype=np.uint16)) * 2).T[order]
    dataset = image(
        pixels,
        SOPClassUID=uid.EnhancedMRImageStorage,
        NumberOfFrames=len(order),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=groups,
    )
    assert_is_head(write(tmp_path, [dataset]))


def test_each_slice_has_its_own_rescale(tmp_path):
    slices = series()
    for index, one in enumerate(slices):
        one.RescaleSlope, one.RescaleIntercept = index + 0.5, -index
    steps = np.arange(len(slices))
    assert np.array_equal(read_study([write(tmp_path, slices)]).scan.voxels, HEAD * (steps + 0.5) - steps)


@pytest.mark.parametrize(
    "turn", [[[1, 0, 0], [0, 0.96, -0.28], [0, 0.28, 0.96]], [[1, 0, 0], [0, 0.96, 0], [0, 0.28, 1]]]
)
def test_oblique_and_tilted_stacks_keep_their_geometry(tmp_path, turn):
    affine = AFFINE.copy()
    affine[:3, :3] = turn @ affine[:3, :3]
    assert_is_head(write(tmp_path, series(affine=affine)), affine)


def test_a_hole_is_refused_though_another_series_would_read(tmp_path):
    slices = series()
    del slices[10]
    write(tmp_path, slices + series(SeriesNumber=2, SeriesDescription="Ax T2"))
    listed = refusal(tmp_path, "Slices are missing.*1 of 33", ScanKind.BRAIN_T1).series
    assert [one.usable for one in listed] == [False, True]


def test_a_pixel_spacing_of_zero_gets_a_warning(tmp_path):
    slices = series()
    for one in slices:
        one.PixelSpacing = [0, 0]
    study = read_study([write(tmp_path, slices)], ScanKind.BRAIN_T1)
    assert np.array_equal(study.scan.voxels, HEAD)
    assert "no pixel size" in study.warnings[0]


def test_uneven_steps_are_refused(tmp_path):
    slices = series()
    slices[5].ImagePositionPatient[2] += 1.5
    refusal(write(tmp_path, slices), "not evenly spaced")


def test_a_repeat_is_dropped_only_if_its_pixels_match(tmp_path):
    assert_is_head(write(tmp_path, series() + series()[3:9]))
    refusal(write(tmp_path, series() + series(HEAD + 1)), "different images at the same position")


def test_echoes_are_split(tmp_path):
    tags = {"SeriesDescription": "PD+T2 TSE", "RepetitionTime": 3000}
    study = read_study([write(tmp_path, series(HEAD + 1, EchoTime=12, **tags) + series(EchoTime=96, **tags))])
    assert np.array_equal(study.scan.voxels, HEAD)
    assert (study.scan.weighting, len(study.series)) == ("T2", 2)


def test_a_localizer_is_never_part_of_a_head(tmp_path):
    sagittal = series(*stored_as([[2, 1], [0, 1], [1, 1]]))[:3]
    coronal = series(*stored_as([[0, 1], [2, 1], [1, 1]]))[:3]
    refusal(write(tmp_path, sagittal + coronal + series()[:3]), "localizer", ScanKind.BRAIN_MRI)
    assert_is_head(write(tmp_path, sagittal + series()))


def test_a_series_uid_for_each_file_does_not_scatter_a_series(tmp_path):
    slices = series()
    for one in slices:
        one.SeriesInstanceUID = uid.generate_uid()
    assert_is_head(write(tmp_path, slices))


def test_a_few_slices_serve_the_tumor_tasks_alone(tmp_path):
    write(tmp_path, series()[4:14:4])
    study = read_study([tmp_path], ScanKind.BRAIN_MRI)
    assert isinstance(study.scan, Slices)
    assert len(study.scan.images) == 3
    refusal(tmp_path, "needs the whole head", ScanKind.BRAIN_T1)


@pytest.mark.parametrize("other", [{"PatientID": "P2"}, {"PatientName": "Second^Sample"}])
def test_two_patients_are_listed_and_never_merged(tmp_path, other):
    first = {"PatientName": "First^Sample"}
    write(tmp_path, series(**first)[:20] + series(**first | other)[20:])
    assert not any(one.usable for one in refusal(tmp_path, "2 different patients: First Sample").series)


@pytest.mark.parametrize(
    ("tags", "age"),
    [({"PatientAge": "006M"}, 0.5), ({"PatientBirthDate": "19600101", "StudyDate": "20200101"}, 60), ({}, None)],
)
def test_the_patient_comes_from_the_tags(tmp_path, tags, age):
    write(tmp_path, [film(PatientName="A^B", PatientSex="F", **tags)])
    assert read_study([tmp_path]).patient == Patient("P1", "A B", age, "F")
