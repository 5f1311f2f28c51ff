"""One gray scale for every scanner and export. Each function takes framed slices and returns them from 0 to 1."""

import numpy as np

from inference.preprocessing.framing import Image, Mask

WHITE_MATTER = 0.7
_SPARSE = np.s_[:, ::4, ::4]


def stretch(images: Image, masks: Mask) -> Image:
    """Each slice from the darkest to the brightest of what its mask holds, whatever borders or lettering it has."""
    limits = np.array([np.percentile(image[mask], (0.5, 99.5)) for image, mask in zip(images, masks, strict=True)])
    dark, bright = limits.astype(np.float32).T[:, :, None, None]
    return ((images - dark) / np.maximum(bright - dark, 1e-12)).clip(0, 1)


def level_white_matter(images: Image, masks: Mask) -> Image:
    """Divide by a smooth field fitted to the brain's brightest tissue, which removes the coil's bias with the units."""
    images = np.maximum(images - np.percentile(images[_SPARSE], 1), 0)
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, n, dtype=np.float32) for n in images.shape), indexing="ij", sparse=True)
    terms = (np.ones_like(z), z, y, x, y * y, x * x, x * y)
    tissue = masks[_SPARSE] & (images[_SPARSE] > 0)
    design = np.stack([np.broadcast_to(term, images.shape)[_SPARSE][tissue] for term in terms], axis=1)
    brightness = np.log(images[_SPARSE][tissue])
    weights = np.ones_like(brightness)
    for _ in range(20):  # least squares, reweighted until it follows the 80th percentile and ignores fluid
        fit = np.linalg.lstsq(design * weights[:, None], brightness * weights)[0]
        errors = brightness - design @ fit
        weights = np.sqrt(np.where(errors > 0, 0.8, 0.2) / np.maximum(np.abs(errors), 0.01))
    field = np.exp(sum(weight * term for weight, term in zip(fit, terms, strict=True)))
    return (WHITE_MATTER * images / field).clip(0, 1).astype(np.float32)
