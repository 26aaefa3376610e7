import os
import tempfile
import uuid


def write_reports(name, home):
    open(f"/tmp/{name}.out", "w")  #! predictable-temp
    open(os.path.join(tempfile.gettempdir(), "report"), "a")  #! predictable-temp
    tempfile.mktemp()  #! predictable-temp
    open(f"/tmp/{uuid.uuid4()}", "w")
    open(f"{home}/tmp/report", "w")
    open("/tmp/report")
