def run_exclusively(path, job):
    if path.exists():  #! check-then-lock
        return
    path.touch()
    job()
    path.unlink()


def write_default(path):
    if not path.exists():
        path.write_text("")
