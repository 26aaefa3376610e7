import subprocess

subprocess.run(["pandoc"])
subprocess.run(["ffmpeg"])  #! undocumented-program
try:
    subprocess.run(["optipng"])
except OSError:
    pass
