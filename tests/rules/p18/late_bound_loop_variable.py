import threading


def schedule_jobs(jobs, pool, button):
    callbacks = []
    for job in jobs:
        pool.submit(lambda: job.run())  #! late-bound-loop-variable
        callbacks.append(lambda: job.name)  #! late-bound-loop-variable
        button.connect(lambda: job.cancel())  #! late-bound-loop-variable:hardening
    return [lambda: item for item in jobs]  #! late-bound-loop-variable


def consume_in_iteration(jobs, pool, table, sizes):
    for job in jobs:
        table[job] = table.apply(lambda row: row[job])

        def get_size():
            return len(job)

        sizes.append(get_size())
    for job in jobs:
        pool.submit(lambda: job.run()).result()
    for job in jobs:
        thread = threading.Thread(target=lambda: job.run())
        thread.start()
        thread.join()


def submit_in_comprehension(jobs, pool):
    return {pool.submit(lambda: job.run()): job for job in jobs}  #! late-bound-loop-variable
