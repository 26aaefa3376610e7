p.add_argument("-j", default=4, help="Jobs (default: 2)")  #! wrong-default-in-help
p.add_argument("-k", default=4, help="Keys (default: 4)")
