import tomllib  #! newer-than-python
import zoneinfo
