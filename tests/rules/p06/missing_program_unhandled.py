import subprocess


def get_revision():
    try:
        return subprocess.check_output(["git"])  #! missing-program-unhandled
    except subprocess.CalledProcessError:
        return None


def has_docker():
    return subprocess.call(["docker"]) == 0  #! missing-program-unhandled


def get_optional_revision():
    try:
        return subprocess.check_output(["git"])
    except (OSError, subprocess.CalledProcessError):
        return None
