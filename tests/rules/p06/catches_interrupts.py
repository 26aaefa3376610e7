import sys


def parse_port(text):
    try:
        return int(text)
    except:  #! catches-interrupts
        sys.exit(1)


def save_record(record, future):
    try:
        record.save()
    except:
        record.undo()
        raise
    try:
        record.save()
    except BaseException as error:
        future.set_exception(error)
    try:
        record.save()
    except BaseException:  #! catches-interrupts:hardening
        record.undo()
    try:
        record.save()
    except:  #! catches-interrupts:hardening
        raise ValueError(record)


def send_record(record, connection):
    try:
        connection.send(record)
    except OSError:
        try:
            record.undo()
        except:  #! catches-interrupts:hardening
            pass
        raise
    except ValueError:
        try:
            connection.send(record.text)
        except:  #! catches-interrupts
            pass
    finally:
        try:
            connection.close()
        except:  #! catches-interrupts:hardening
            pass
