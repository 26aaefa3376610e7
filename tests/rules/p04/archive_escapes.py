import tarfile
import zipfile


def unpack_archives(path, directory):
    with tarfile.open(path) as archive:
        archive.extractall(directory)  #! archive-escapes
        archive.extractall(directory, filter="data")
    zipfile.ZipFile(path).extractall(directory)
