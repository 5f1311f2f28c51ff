"""How large a study or a dataset may be. Each limit is checked before the memory or disk that it guards is used."""

MAX_FILES = 20_000  # in a study, counting those inside its archives
MAX_BYTES = 4 * 2**30  # of a study, as given and again once unpacked
MAX_FRAMES = 100_000  # DICOM images in a study, counting each frame of a multi-frame file
MAX_SLICES = 8_192  # in the scan that is used
MAX_PIXELS = 2**26  # in one image: 8,192 a side
MAX_VOXELS = 2**28  # in the scan that is used: 1 GB as float32
MAX_NESTING = 3  # archives within archives

MAX_DATASET_FILES = 1_000_000  # in its zip
MAX_DATASET_BYTES = 200 * 2**30
MAX_TABLE_BYTES = 256 * 2**20
MAX_TABLE_CELLS = 30_000_000  # 100,000 people with 300 measures each
MAX_VISITS = 200  # of one person

# Scans compress about 2 to 20 times and a run of zeros 1,000 times. A small file may do as it likes.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 2**27


def expansion_limit(packed_bytes: int) -> int:
    """The most that so many compressed bytes may unpack to before they count as a bomb."""
    return max(FREE_EXPANSION_BYTES, packed_bytes * MAX_EXPANSION)


def in_words(size: int) -> str:
    return f"{size / 2**30:.3g} GB" if size >= 2**30 else f"{size / 2**20:.4g} MB"
