def run(job):
    # job.prepare()  #! commented-out-code
    # job.check(strict=True)
    job.start()
    # The caller may then write:
    # job.wait()
    # job.close()
