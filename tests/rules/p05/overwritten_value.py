def measure(box):
    width = box.width  #! overwritten-value:defect
    width = box.height
    depth = box.get_depth()  #! overwritten-value
    print(width)
    depth = box.depth
    result = None
    result = depth * 2
    size = box.size
    if box.is_open:
        size = box.open_size
    total = box.base
    total += 1
    return result, size, total
