def save_record(record):
    try:
        record.save()
    finally:
        return True  #! finally-drops-error
