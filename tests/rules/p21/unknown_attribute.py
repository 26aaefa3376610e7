class Job:
    """A job.

    Attributes:
        owner: The account.  #! unknown-attribute
        state: The state.
    """

    def __init__(self):
        self.state = None
