async def drain(jobs):
    while not jobs.empty():  #! check-then-get
        jobs.get()
    while not jobs.empty():
        jobs.get(timeout=1)
    while not jobs.empty():
        await jobs.get()
