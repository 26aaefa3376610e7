import os

os.getenv("SHOP_HOME")
os.environ.get("SHOP_FAST")  #! hidden-switch
os.getenv("NO_COLOR")
