"""All that differs between signals, images and volumes: one small record for each."""

from locascope.modalities.images import IMAGES
from locascope.modalities.signals import SIGNALS
from locascope.modalities.volumes import VOLUMES

MODALITIES = {modality.axes: modality for modality in (SIGNALS, IMAGES, VOLUMES)}
