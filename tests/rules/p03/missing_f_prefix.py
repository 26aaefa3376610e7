import logging
from gettext import gettext

BASE_URL = "https://example.org"
GREETING = "Hello, {name}"
logger = logging.getLogger(__name__)


def build_messages(name, rows, client):
    logger.info("Loaded {len(rows)} rows")  #! missing-f-prefix
    client.get("{BASE_URL}/users/{name!r}")  #! missing-f-prefix
    label = "{rows[0].title:>20}"  #! missing-f-prefix
    client.send(label)
    raise KeyError("no user {name}")  #! missing-f-prefix


def fill_templates(name, client):
    template = "Hello, {name}"
    client.send(template.format(name=name))
    client.send("{name}".format(**vars(client)))
    client.send(gettext("Hello, {name}"))
    client.log("Hello, {name}", name=name)
    client.send("Hello, {unknown}")
    client.run("echo ${name}")
    client.send("a {name: bold} {{ name }}")
    client.send(client.text.replace("{name}", name))
