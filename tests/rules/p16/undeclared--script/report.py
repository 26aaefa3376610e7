# /// script
# dependencies = ["rich"]
# ///
import rich
import yaml  #! undeclared
