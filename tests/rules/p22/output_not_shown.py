import subprocess


def clone_repository(command):
    try:
        subprocess.check_output(command, stderr=subprocess.STDOUT)
    except subprocess.CalledProcessError as error:
        text = error.output.decode()
        if "not found" in text:
            return
        raise  #! output-not-shown
    try:
        subprocess.run(command, check=True, capture_output=True)
    except subprocess.CalledProcessError as error:
        raise SystemExit(error.stderr) from error
