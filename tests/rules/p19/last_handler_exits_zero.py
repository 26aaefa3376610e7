import sys

if __name__ == "__main__":
    try:
        print(int(input()))
    except KeyboardInterrupt:
        print("Interrupted")
    except ValueError as error:  #! last-handler-exits-zero
        print(error)
    except OSError as error:
        print(error)
        sys.exit(1)
