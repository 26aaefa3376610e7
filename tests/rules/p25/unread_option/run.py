def run(args):
    return args.depth
