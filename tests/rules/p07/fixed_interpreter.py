import os
import sys
from subprocess import run

run(["python3", "job.py"])  #! fixed-interpreter
os.system(f"pip install {name}")  #! fixed-interpreter
run([sys.executable, "job.py"])
run(["python"], env=activated)
