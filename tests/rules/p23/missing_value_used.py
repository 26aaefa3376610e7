import os


def read_paths(request, options):
    options.get("paths").split()
    request.args.get("query").strip()  #! missing-value-used
    paths = os.getenv("PATHS")
    print(paths.split(":"))  #! missing-value-used
    if "PLUGINS" in os.environ:
        os.environ.get("PLUGINS").split()
