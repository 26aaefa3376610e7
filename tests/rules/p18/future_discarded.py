from concurrent import futures


def run_jobs(job, form):
    with futures.ThreadPoolExecutor() as pool:
        pool.submit(job)  #! future-discarded
        pool.submit(job).result()
    form.submit(job)
