import re


def parse(text):
    version = re.search(r"\d+", text).group()  #! match-not-checked
    name = PATTERN.match(text).group(1)  #! match-not-checked
    match = re.match(r"\w+", text)
    return version, name, match.group() if match else None
