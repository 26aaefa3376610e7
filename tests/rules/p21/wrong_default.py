def poll(retries=5, verbose=False, timeout=None, delay=2):
    """Poll the server.

    Parameters
    ----------
    retries : int, default 3  #! wrong-default
        The attempt count.
    verbose : bool  #! wrong-default
        Defaults to True.
    timeout : int
        Defaults to 30.
    delay : float
        Defaults to 2.0.
    """
