import subprocess


def run_commands(command):
    with subprocess.Popen(command) as abandoned:
        abandoned.wait(5)  #! child-outlives-timeout
    child = subprocess.Popen(command)
    try:
        child.communicate(timeout=5)
    finally:
        child.kill()
