from subprocess import PIPE, Popen, call


def run_commands(command):
    call(command, stderr=PIPE)  #! undrained-pipe
    blocked = Popen(command, stdout=PIPE)
    blocked.wait()  #! undrained-pipe
    drained = Popen(command, stdout=PIPE)
    drained.stdout.read()
    drained.wait()
    return blocked.stdout.read()
