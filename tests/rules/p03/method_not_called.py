from pathlib import Path


class Job:
    def is_ready(self):
        return True

    def run(self, path: Path, record):
        if path.exists:  #! method-not-called
            return 1
        while not self.is_ready:  #! method-not-called:hardening
            pass
        return 2 if record.exists or path.is_dir() else 3
