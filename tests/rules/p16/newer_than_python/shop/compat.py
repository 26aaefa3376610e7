import sys

if sys.version_info >= (3, 14):
    import annotationlib
