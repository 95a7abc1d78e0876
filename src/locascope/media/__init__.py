"""All that differs between signals, images and volumes: one small record for each."""

from locascope.media.images import IMAGES
from locascope.media.signals import SIGNALS
from locascope.media.volumes import VOLUMES

MEDIA = {medium.axes: medium for medium in (SIGNALS, IMAGES, VOLUMES)}
