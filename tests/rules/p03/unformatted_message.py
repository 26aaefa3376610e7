def reject(size):
    print("size {}", size)  #! unformatted-message
    print("size", size)
    raise ValueError("bad %s", size)  #! unformatted-message
