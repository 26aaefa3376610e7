import logging

events = logging.getLogger(__name__)


def save(path, dialog):
    events.info("Saved", path)  #! log-arguments
    logging.error("%s of %s", path)  #! log-arguments
    events.info("Saved {}", path)  #! log-arguments:hardening
    events.info("Saved %s", path)
    events.info("%d%% of %s", 1, path)
    events.info("Saved %s", *path)
    events.info("Saved %(a)s", path)
    dialog.warning("Title", path)
