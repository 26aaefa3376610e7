import json
import os


def save_state(path, state):
    with open(path, "w") as file:  #! state-rewritten-in-place
        json.dump(state, file)


def edit_text(path):
    path.write_text(path.read_text().upper())  #! state-rewritten-in-place


def write_report(path, text):
    path.write_text(text)


def save_atomically(path, new_path, state):
    new_path.write_text(json.dumps(state))
    os.replace(new_path, path)
