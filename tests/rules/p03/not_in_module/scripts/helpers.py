def deploy():
    pass
