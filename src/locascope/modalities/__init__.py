"""All that differs between features, signals, images and volumes: one small record for each."""

from locascope.modalities.features import FEATURES
from locascope.modalities.images import IMAGES
from locascope.modalities.signals import SIGNALS
from locascope.modalities.volumes import VOLUMES

MODALITIES = {modality.axes: modality for modality in (FEATURES, SIGNALS, IMAGES, VOLUMES)}
