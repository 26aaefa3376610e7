import sys

if input():
    exit(1)  #! interactive-exit
sys.exit(0)
