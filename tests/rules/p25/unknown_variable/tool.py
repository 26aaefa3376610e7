import os

print(os.getenv("TOOL_HOME"), os.getenv("TOOL_CACHE"))
