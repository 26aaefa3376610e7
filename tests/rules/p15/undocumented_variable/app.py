from os import environ

bucket = environ["BUCKET"]  #! undocumented-variable
region = environ["REGION"]
home = environ["HOME"]
if "PROXY" in environ:
    proxy = environ["PROXY"]
