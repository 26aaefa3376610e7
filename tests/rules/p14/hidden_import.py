from os import path

for path in ["a"]:  #! hidden-import
    print(path)
