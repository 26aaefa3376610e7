import sys


def load_text(read):
    try:
        text = read()
    except OSError:
        print("failed")
    return text  #! possibly-unbound


def close_stream(open_stream):
    try:
        stream = open_stream()
        stream.read()
    finally:
        stream.close()  #! possibly-unbound:hardening


def choose_mode(is_fast):
    if is_fast:
        mode = "fast"
    return mode  #! possibly-unbound:hardening


def show_mode(is_fast):
    if is_fast:
        mode = "fast"
    if not is_fast:
        return
    print(mode)


def parse_count(parser, text):
    try:
        count = int(text)
    except ValueError:
        parser.error("not a number")
    except TypeError:
        sys.exit(1)
    return count


def get_last_row(rows):
    for row in rows:
        pass
    return row
