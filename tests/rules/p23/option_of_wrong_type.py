parser.add_argument("--fast", type=bool)  #! option-of-wrong-type
parser.add_argument("--retries", default=3)  #! option-of-wrong-type:hardening
parser.add_argument("--port", default=80)
serve(int(args.port))
