p.add_argument("--host", help="The host to use")
p.add_argument("--port", help="The host to use")  #! copied-help
q.add_argument("--user", help="The host to use")
