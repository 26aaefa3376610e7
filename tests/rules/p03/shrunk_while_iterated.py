def prune(jobs, table: dict, headers):
    for job in jobs:
        jobs.remove(job)  #! shrunk-while-iterated
    for key in table.keys():
        del table[key]  #! shrunk-while-iterated
    for key in headers:
        del headers[key]  #! shrunk-while-iterated:hardening
    for job in list(jobs):
        jobs.remove(job)
    for job in jobs:
        if job.done:
            jobs.remove(job)
            break
