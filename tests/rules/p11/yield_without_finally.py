from contextlib import contextmanager


@contextmanager
def mute_logger(logger):
    logger.setLevel(50)
    yield  #! yield-without-finally
    logger.setLevel(10)


@contextmanager
def commit_on_success(session):
    yield session
    session.commit()
