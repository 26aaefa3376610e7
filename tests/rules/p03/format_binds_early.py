def report(done, total):
    print("%s of %s" % done, total)  #! format-binds-early
    print("{} of " + "{}".format(total))  #! format-binds-early
    print("%s of" % done, total)
