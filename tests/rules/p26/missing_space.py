print(
    "Cannot read the"  #! missing-space
    "file that you named, because the directory that contains it does not exist or is not readable by this user. "
    "Check the permissions of the directory and of each of its parents, and then run the command again."
)
