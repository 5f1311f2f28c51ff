"""Reading studies, SAM preprocessing, task definitions, models and local training. No Django, no Flower."""

import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
