def load_record(store):
    try:
        store.load()
    except KeyError or OSError:  #! malformed-handler
        store.undo()
