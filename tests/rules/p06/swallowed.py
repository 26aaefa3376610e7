def save_records(records, logger):
    for record in records:
        try:
            record.save()
        except Exception:  #! swallowed
            continue
        try:
            record.close()
        except (OSError, Exception):  #! swallowed
            pass
        try:
            record.measure()
        except Exception:  #! swallowed:note
            record.size = None
        try:
            record.save()
        except FileExistsError:
            pass
        except Exception:
            logger.exception("Cannot save")
