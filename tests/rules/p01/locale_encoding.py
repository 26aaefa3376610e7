import os
import tempfile
from pathlib import Path


def read_files(path: Path, archive):
    open(path).read()  #! locale-encoding
    path.read_text()  #! locale-encoding
    (path / "notes").open("w")  #! locale-encoding
    tempfile.TemporaryFile("w+")  #! locale-encoding
    open(path, "rb").read()
    open(os.devnull, "w")
    path.read_text("utf-8")
    path.write_text("ready")
    archive.open("notes")
