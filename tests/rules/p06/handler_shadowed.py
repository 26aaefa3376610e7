class StaleError(KeyError):
    pass


def load_record(store):
    try:
        store.load()
    except FileNotFoundError:
        store.create()
    except (OSError, LookupError):
        store.undo()
    except PermissionError:  #! handler-shadowed
        store.unlock()
    except StaleError:  #! handler-shadowed
        store.refresh()
    except (IndexError, ValueError):
        store.reset()
