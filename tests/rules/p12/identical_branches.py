def run(fast, job):
    if fast:  #! identical-branches
        job(1)
    else:
        job(1)
    return 1 if fast else 2
