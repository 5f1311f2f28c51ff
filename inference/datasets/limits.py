"""How large a dataset may be."""

MAX_DATASET_FILES = 1_000_000
MAX_DATASET_BYTES = 200 * 2**30
