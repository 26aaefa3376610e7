import base64
import pickle

import requests
import yaml
from flask import request


class StrictLoader(yaml.SafeLoader):
    pass


def load_documents(stream, url):
    pickle.loads(base64.b64decode(request.cookies["state"]))  #! unsafe-deserialisation
    yaml.load(request.data, Loader=yaml.Loader)  #! unsafe-deserialisation
    pickle.loads(requests.get(url).content)  #! unsafe-deserialisation:hardening
    yaml.unsafe_load(stream)  #! unsafe-deserialisation:hardening
    yaml.load(request.data, Loader=StrictLoader)
    yaml.safe_load(request.data)
    pickle.load(stream)
