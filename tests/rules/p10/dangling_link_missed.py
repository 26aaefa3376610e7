import os


def create_links(target, first, second):
    if os.path.exists(first):  #! dangling-link-missed
        os.remove(first)
    os.symlink(target, first)
    if not os.path.lexists(second):
        os.symlink(target, second)
