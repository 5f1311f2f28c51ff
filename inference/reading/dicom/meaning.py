"""What a series' tags say that it shows."""

from inference.reading.anatomy import CHEST, HEAD, named_regions, named_view
from inference.reading.candidates import View, printable
from inference.reading.dicom.frames import Frame, sop_class
from inference.reading.dicom.tags import Tags
from inference.reading.sequences import DIFFUSION, Timing, named_purpose, weighting_of
from inference.reading.wording import terms, words
from inference.scans import Weighting

FILM_MODALITIES = ("CR", "DX", "RG", "DR", "XR")
_UNSPECIFIC = ("OT", "SC")  # what converters and film scanners write
_BY_SOP_CLASS = {"MR Image": "MR", "CT Image": "CT", "Computed Radiography": "CR", "Digital X-Ray": "DX"}
_OTHER_MODALITIES = {
    "CT": "a CT scan", "US": "an ultrasound image", "PT": "a PET scan", "NM": "a nuclear medicine image",
    "MG": "a mammogram", "XA": "an X-ray angiogram", "RF": "a fluoroscopy image", "PX": "a dental panorama",
    "IO": "a dental film", "SEG": "a segmentation", "RTDOSE": "a radiotherapy dose map", "XC": "a photograph",
    "SM": "a microscope slide", "ES": "an endoscopy image", "OP": "a photograph of the eye",
}  # fmt: skip
_HUMAN = terms("$ homo_ human mensch humain unknown_ none_ n_a_")
_PHASE = {"P", "PHASE", "PHASE MAP"}


def modality_of(tags: Tags) -> str:
    if modality := printable(tags.text("Modality")).upper():
        return "MR" if modality == "MRI" else modality
    return next((modality for name, modality in _BY_SOP_CLASS.items() if name in sop_class(tags)), "")


def name_of(tags: Tags) -> str:
    """Some scanners give a whole examination one protocol name, so that serves only where nothing else does."""
    return printable(tags.text("SeriesDescription") or tags.text("ProtocolName"))


def regions_of(tags: Tags) -> frozenset[str]:
    """In a combined examination the body part tag is often stale, so a series' own description outranks it."""
    return named_regions(
        tags.text("SeriesDescription"),
        tags.text("BodyPartExamined"),
        tags.first("AnatomicRegionSequence").text("CodeMeaning"),
        f"{tags.text('ProtocolName')} {tags.text('StudyDescription')}",
    )


def view_of(tags: Tags) -> View:
    view = named_view(
        tags.text("ViewPosition"),
        tags.first("ViewCodeSequence").text("CodeMeaning"),
        tags.text("SeriesDescription"),
        tags.text("AcquisitionDeviceProcessingDescription"),
    )
    runs_front_to_back = tags.text("PatientOrientation").startswith(("A\\", "P\\"))
    return View.OTHER if view is View.UNKNOWN and runs_front_to_back else view


def image_type(tags: Tags) -> list[str]:
    return [value.strip() for value in (tags.text("FrameType") or tags.text("ImageType")).upper().split("\\")]


def echo_time(tags: Tags) -> float:
    return tags.number("EchoTime") or tags.double("EffectiveEchoTime")


def is_film(frame: Frame) -> bool:
    modality, tags = modality_of(frame.tags), frame.tags
    if modality in _UNSPECIFIC:
        return CHEST in regions_of(tags)
    return modality in FILM_MODALITIES or not (modality or tags.raw("ImagePositionPatient") or HEAD in regions_of(tags))


def subject_problem(frame: Frame) -> str:
    """Why no task takes this series, whichever of its images is looked at."""
    tags, modality = frame.tags, modality_of(frame.tags)
    if not frame.is_image:
        kind = sop_class(tags)
        what = "a document" if "Encapsulated" in kind else "a report" if " SR " in kind else "other data"
        return f"It is {what} ({printable(kind) or modality}), and holds no image."
    species = tags.text("PatientSpeciesDescription") or tags.first("PatientSpeciesCodeSequence").text("CodeMeaning")
    if not _HUMAN.match(words(species)) or tags.text("AnatomicalOrientationType") == "QUADRUPED":
        return f"Its tags say that it shows an animal ({printable(species) or 'a quadruped'}), and not a person."
    if "YES" in (tags.text("QualityControlSubject"), tags.text("QualityControlImage")):
        return "Its tags say that it is a quality control image, such as a phantom, and not a patient."
    if modality in _UNSPECIFIC and not regions_of(tags) & {HEAD, CHEST}:
        return (
            f"Its modality is {modality} (other), as for a test pattern or a screen capture, and no tag says that it "
            "shows a head or a chest. Send the scanner's own files."
        )
    if modality not in ("", "MR", *FILM_MODALITIES, *_UNSPECIFIC):
        what = _OTHER_MODALITIES.get(modality, "another kind of image")
        return f"It is {what} (modality {modality}). Only brain MRI and chest X-rays can be analysed."
    return ""


def purpose_of(tags: Tags) -> str:
    """What an MR image is, if it is not an anatomical scan."""
    kinds = image_type(tags)[2:]
    if _PHASE.intersection(kinds) or tags.text("ComplexImageComponent") == "PHASE":
        return "a phase image"
    if tags.double("DiffusionBValue") > 0:
        return DIFFUSION
    for text in (name_of(tags), " ".join(kinds), tags.text("AcquisitionContrast"), _sequence_name(tags)):
        if purpose := named_purpose(text):
            return purpose
    if "MOSAIC" in kinds:  # Siemens tiles the slices of an echo-planar volume into one image
        return "a mosaic of functional (BOLD) or diffusion slices"
    if "EP" in tags.text("ScanningSequence") or tags.text("EchoPlanarPulseSequence") == "YES":
        return "an echo-planar series (BOLD, diffusion or perfusion)"
    return ""


def weighting_in(tags: Tags) -> Weighting:
    timing = Timing(
        repetition=tags.number("RepetitionTime"),
        echo=echo_time(tags),
        inversion=tags.number("InversionTime") or tags.double("InversionTimes"),
        gradient_echo="GR" in tags.text("ScanningSequence") or tags.text("EchoPulseSequence") == "GRADIENT",
    )
    agent = tags.text("ContrastBolusAgent")
    if tags.text("ContrastBolusAgentAdministered") != "NO":
        agent = agent or tags.first("ContrastBolusAgentSequence").text("CodeMeaning")
    weighting = weighting_of(name_of(tags), timing, agent)
    if weighting is Weighting.UNKNOWN and not timing.echo:
        return weighting_of(f"{tags.text('AcquisitionContrast')} {_sequence_name(tags)}", timing, agent)
    return weighting


def _sequence_name(tags: Tags) -> str:
    return tags.text("SequenceName") or tags.text("PulseSequenceName")
