import os

value = os.getenv("PATH")
value.split(":")  #! fixed-path-separator
os.environ["PYTHONPATH"] = ":".join(parts)  #! fixed-path-separator
value.split(os.pathsep)
address.split(":")
