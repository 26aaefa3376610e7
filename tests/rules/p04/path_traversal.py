import os
import sys
from pathlib import Path

from flask import Flask, request, send_file, send_from_directory
from werkzeug.utils import secure_filename

app = Flask(__name__)
ROOT = Path("/srv/files")


@app.get("/files/<segment>/<path:name>")
def read_file(segment, name):
    path = os.path.join(ROOT, name)  #! path-traversal
    open(path)
    (ROOT / name).read_text()  #! path-traversal
    send_file(f"{ROOT}/{request.args['name']}")  #! path-traversal
    open(ROOT / segment)
    open(ROOT / os.path.basename(name))
    open(ROOT / Path(name).name)
    send_from_directory(ROOT, name)
    open(sys.argv[1])


def save_upload():
    upload = request.files["file"]
    upload.save(ROOT / upload.filename)  #! path-traversal
    upload.save(ROOT / secure_filename(upload.filename))


def read_confined_file():
    path = ROOT / request.args["name"]
    resolved = path.resolve()
    if not resolved.is_relative_to(ROOT):
        raise PermissionError(path)
    return path.read_bytes()


def serve_file(environ):
    return open(ROOT / environ["PATH_INFO"].lstrip("/"))  #! path-traversal


def read_prefixed_file():
    name = request.args["name"]
    if name.startswith("public/"):
        open(ROOT / name)  #! path-traversal:hardening
    other = request.args["other"]
    if other.isalnum():
        open(ROOT / other)


def read_file_without_parent_segments():
    name = request.args["name"]
    if ".." in name or name.startswith("/"):
        raise PermissionError(name)
    return open(ROOT / name)
