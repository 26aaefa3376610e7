def sort_names(users, frame):
    names = list(users)
    ordered = names.sort()  #! result-is-none
    users = users.sort()  #! result-is-none:hardening
    return ordered, users, frame.append(1)
