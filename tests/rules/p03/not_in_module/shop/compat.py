from toolkit import *
