def replace_after_removal(path, new_path):
    if path.exists():
        path.unlink()  #! rename-where-replace-is-meant
    new_path.rename(path)


def publish_file(path, new_path):
    new_path.write_text("")
    new_path.rename(path)  #! rename-where-replace-is-meant
    new_path.replace(path)
