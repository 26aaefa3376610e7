import os
import sys


def stop_program(command):
    status = os.system(command)
    sys.exit(status)  #! wrong-status
    sys.exit("1")  #! wrong-status
    sys.exit(256)  #! wrong-status
    sys.exit(3010)  #! wrong-status:hardening
    sys.exit("No such file")
