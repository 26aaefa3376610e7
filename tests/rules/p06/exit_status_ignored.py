import os
import subprocess
from subprocess import run as run_process


def build_project(verify):
    subprocess.run(["make"])  #! exit-status-ignored
    os.system("make")  #! exit-status-ignored
    subprocess.run(["make"], check=False)
    subprocess.Popen(["server"])
    checked = subprocess.run(["make"])
    verify(checked)
    listing = run_process(["ls"], stdout=-1)  #! exit-status-ignored
    print(listing.stdout)
    tested = subprocess.run(["ls"], stdout=-1)
    if tested.returncode == 0:
        print(tested.stdout)


def read_first_line():
    with subprocess.Popen(["server"], stdout=-1) as server:
        print(server.stdout.readline())
        server.terminate()
