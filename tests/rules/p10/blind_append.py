def append_lines(home, line):
    path = home / ".zshrc"
    with path.open("a") as file:  #! blind-append
        file.write(line)
    with open(home / "events.jsonl", "a") as file:
        file.write(line)
