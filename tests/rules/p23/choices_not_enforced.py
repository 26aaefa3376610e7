parser.add_argument("--format", help="one of json, text")  #! choices-not-enforced
parser.add_argument("--log", help="one of a, b or a path")
parser.add_argument("--mode", choices=["a", "b"], help="mode: a|b")
