import sys

if __name__ == "__main__":
    print(sys.argv[0])
    print(sys.argv[1])  #! no-usage
