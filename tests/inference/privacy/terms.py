from inference.privacy.terms import Privacy
from tests.inference.training.people import COLUMNS


def privacy(epsilon=8):
    """For the generated tables, whose own measures no release knows."""
    return Privacy(epsilon=epsilon, usual=dict.fromkeys(COLUMNS[2:], (2.3, 0.3)) | {"measure-1": (1.4, 0.3)})
