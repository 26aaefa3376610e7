def run(job):
    try:
        job()
    except OSError as error:
        print("Failed: " + error)  #! text-plus-object
        print("Failed: " + str(error))
    return len(job) + " jobs"  #! text-plus-object
