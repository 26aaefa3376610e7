import subprocess


def log_in(password, private_key):
    command = ["vault", f"--password={password}"]
    subprocess.run(command)  #! credential-in-arguments
    subprocess.run(["vault"], input=password)
    subprocess.run(["ssh", "-i", private_key])
