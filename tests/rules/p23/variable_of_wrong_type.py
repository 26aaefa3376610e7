from os import environ, getenv

DEBUG = bool(getenv("DEBUG", "0"))  #! variable-of-wrong-type:defect
TIMEOUT = environ.get("TIMEOUT", 30)  #! variable-of-wrong-type
PORT = int(getenv("PORT", 80))
QUIET = bool(getenv("QUIET", ""))
