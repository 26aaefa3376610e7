import glob


def find_wheel(tree, text):
    print(glob.glob("*.whl")[0])  #! first-of-nothing
    archives = sorted(glob.glob("*.zip"))
    print(archives[-1])  #! first-of-nothing
    logs = glob.glob("*.log")
    if logs:
        print(logs[0], text.split(",")[0])
    for node in tree.findall("a"):
        print(node[0])
