import subprocess


def update_clone(path):
    command = ["git", "-C", path, "fetch"]
    subprocess.run(command)  #! remote-command-without-timeout
    subprocess.run(command, timeout=60)
    subprocess.run(["git", "status"])
    subprocess.run(["ssh-keygen", "-l"])
    subprocess.run(["curl", "--max-time", "5", path])
