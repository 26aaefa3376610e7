import subprocess

import requests


def publish_release(url, undo):
    try:
        subprocess.run(["make"], check=False)  #! handler-never-runs
    except subprocess.CalledProcessError:
        undo()
    try:
        subprocess.run(["make"]).check_returncode()
    except subprocess.CalledProcessError:
        undo()
    try:
        requests.get(url).json()  #! handler-never-runs
    except requests.HTTPError:
        undo()
    try:
        requests.get(url).raise_for_status()
    except requests.HTTPError:
        undo()
