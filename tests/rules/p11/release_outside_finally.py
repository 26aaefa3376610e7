def save_unprotected(lock, store):
    lock.acquire()  #! release-outside-finally
    store.flush()
    lock.release()


def save_protected(lock, store):
    if not lock.acquire(timeout=1):
        return
    try:
        store.flush()
    finally:
        lock.release()


def save_if_acquired(lock, store):
    is_acquired = lock.acquire(blocking=False)
    if not is_acquired:
        return
    store.count += 1
    lock.release()
