import logging
import sys


def save_record(record):
    try:
        record.save()
    except KeyError:
        logging.error("No such record")
    except OSError:
        logging.error("Cannot save")  #! cause-not-shown
    except Exception:
        logging.error("Failed", exc_info=True)
    try:
        record.save()
    except OSError as error:
        print(f"Cannot save: {error}")
    except Exception:
        sys.exit(1)  #! cause-not-shown
