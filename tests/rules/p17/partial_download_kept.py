def download_once(path, response):
    if path.exists():
        return
    with path.open("wb") as file:  #! partial-download-kept
        file.writelines(response.iter_content())
