"""/home/alice/data is an example."""

DATA = "/home/alice/data"  #! personal-path
WINDOWS = r"C:\Users\alice\data"  #! personal-path
IMAGE = "/home/node/app"
URL = "https://example.org/home/alice/"
