"""DICOM files, from their bytes to the series that they form."""
