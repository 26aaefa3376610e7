import datetime
import os
import os.path as paths
import sys
from json import load_file  #! misspelt-library-call

try:
    from typing import Self
except ImportError:
    Self = None

os.mkdirr("build")  #! misspelt-library-call
paths.exist("build")  #! misspelt-library-call
print(datetime.UTC)  #! misspelt-library-call:hardening
print(os.fork, os.startfile, sys._MEIPASS, os.sys)
if sys.version_info >= (3, 11):
    print(datetime.UTC)
if getattr(sys, "frozen", False):
    print(sys.frozen)
