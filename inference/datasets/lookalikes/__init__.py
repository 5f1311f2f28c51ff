"""Finding copies of an image that were resized, recompressed, cropped a little, flipped or brightened.

A coarse descriptor finds each image's nearest few, and a pair counts only if its fine detail agrees once it is aligned.
Different people's films, and their slices in one atlas, share the coarse shapes but not that detail.
"""

from inference.datasets.lookalikes.clustering import COMPARED, clusters
from inference.datasets.lookalikes.comparing import NO_THUMBNAILS, Thumbnails, thumbnail

__all__ = ["COMPARED", "NO_THUMBNAILS", "Thumbnails", "clusters", "thumbnail"]
