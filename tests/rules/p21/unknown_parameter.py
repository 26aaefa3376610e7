def load(path, type_):
    r"""Load a file.

    :param Dict[str, int] filename: The file.  #! unknown-parameter
    :param type\_: The type.
    :type size: int  #! unknown-parameter
    """


def fetch(url, **options):
    """Fetch a page.

    Args:
        base_url (str): The address.  #! unknown-parameter
        timeout: Forwarded to the client.
        this line has no colon
    """


def add(left, right, notes=None):
    """Add two values.

    Parameters
    ----------
    left, right : int
        The operands.
    notes
        Free text.
    scale : int  #! unknown-parameter
        The factor.

    Returns
    -------
    total : int
    """


class Store:
    """A store.

    @param root: The directory.  #! unknown-parameter
    """

    def __init__(self, path):
        self.path = path


class Layer(Module):
    """A layer.

    Args:
        Module: The base class.
        registry: A keyword of the class statement.
        inputs: The batch.  #! unknown-parameter:hardening
        weights: The initial weights.  #! unknown-parameter:hardening
    """

    def __init_subclass__(cls, registry):
        registry.append(cls)

    def __init__(self):
        self.weights = []

    def forward(self, inputs):
        return inputs


def select(filter_, limit):
    """Select rows.

    :param filter: The predicate.  #! unknown-parameter:hardening
    :param limit int: The maximum count.  #! unknown-parameter:hardening
    :type return: list
    """


def generate(length, **options):
    """Generate text.

    :keyword min_length: Forwarded to the sampler.
    :param max_length: Deprecated.
    """
