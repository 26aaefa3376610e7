import json


def load(text):
    import json  #! repeated-import
    import os

    return json.loads(text), os.sep
