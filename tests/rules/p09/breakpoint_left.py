def save(item, verbose):
    breakpoint()  #! breakpoint-left
    if verbose:
        breakpoint()
    item.save()
