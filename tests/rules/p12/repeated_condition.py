def classify(size, queue):
    if size > 9 or size > 9:  #! repeated-condition
        return 1
    if size > 9:
        return 2
    elif size > 9:  #! repeated-condition
        return 3
    return queue.pop() == 1 or queue.pop() == 1
