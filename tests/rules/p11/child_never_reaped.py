import subprocess


def run_commands(command):
    zombie = subprocess.Popen(command)
    zombie.terminate()  #! child-never-reaped
    with subprocess.Popen(command) as child:
        child.kill()
