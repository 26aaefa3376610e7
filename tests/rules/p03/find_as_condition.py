def search(line: str, other, element):
    if line.find("error"):  #! find-as-condition
        return 1
    if other.find(" - "):  #! find-as-condition:hardening
        return 2
    return 3 if element.find("title") or line.find("a") >= 0 else 4
