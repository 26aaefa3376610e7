def send(rows):
    sent = []  #! filled-and-never-read
    by_id: dict = dict()  #! filled-and-never-read
    seen = set()
    for row in rows:
        if row not in seen:
            seen.add(row)
            sent.append(row)
            by_id[row.id] = row


async def start(jobs):
    tasks = set()  #! filled-and-never-read:hardening
    for job in jobs:
        tasks.add(create_task(job))
