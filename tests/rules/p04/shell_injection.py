import argparse
import os
import shlex
import subprocess as sp


def ping_host(request):
    host = request.GET["host"]
    os.system(f"ping {host}")  #! shell-injection
    sp.run(args="ping " + host, shell=True)  #! shell-injection
    sp.run(["/bin/sh", "-c", f"ping {host}"])  #! shell-injection
    sp.run(["ping", host])
    sp.run(["sh", "-c", 'ping "$1"', "sh", host])
    os.system(f"ping {shlex.quote(host)}")
    os.system(shlex.join(["ping", host]))


def unpack_archive(path, command):
    options = argparse.ArgumentParser().parse_args()
    os.system(f"tar xf {options.archive}")  #! shell-injection:hardening
    os.system("tar xf %s" % path)  #! shell-injection:hardening
    os.system("kill %d" % path)
    sp.run(command, shell=True)
