def report_failure(run):
    try:
        run()
    except ValueError as error:
        print(error.message)  #! unknown-exception-attribute
    except OSError as error:
        print(error.errno, error.strerror)
    except KeyError as error:
        if hasattr(error, "msg"):
            print(error.msg)
    except Exception as error:
        print(error.errno)  #! unknown-exception-attribute:hardening
