import logging

events = logging.getLogger(__name__)
logging.info("Saved")  #! root-logger
events.info("Saved")
