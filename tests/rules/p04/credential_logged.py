import json
import logging

log = logging.getLogger(__name__)


def log_in(account, password, password_file, settings):
    body = json.dumps({"p": account.password})
    log.debug(f"sent {body}")  #! credential-logged
    logging.info("key %s", settings["api_key"])  #! credential-logged
    log.debug("read %s, %s, %s", password_file, len(password), account.has_password)
