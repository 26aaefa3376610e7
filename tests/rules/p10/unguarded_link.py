def create_links(release, current, previous):
    current.symlink_to(release)  #! unguarded-link
    previous.unlink(missing_ok=True)
    previous.symlink_to(release)
