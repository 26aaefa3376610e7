import re
import subprocess


def describe(count: int, text: str):
    print("Rows: " + count)  #! type-error
    print(len(count))  #! type-error
    print(re.match("a", text).group())  #! type-error
    text()  #! type-error
    raise "failed"  #! type-error


def run_command(arguments: list[str], unknown):
    process = subprocess.Popen(arguments, stdin=subprocess.PIPE)
    process.stdin.close()
    return "Rows: " + unknown
