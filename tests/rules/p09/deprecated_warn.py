import logging
import warnings

events = logging.getLogger(__name__)
events.warn("Disk is full")  #! deprecated-warn
warnings.warn("Disk is full")
