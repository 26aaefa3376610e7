import logging

from . import settings

logging.basicConfig()  #! configured-on-import
if settings.DEBUG:
    logging.basicConfig()
