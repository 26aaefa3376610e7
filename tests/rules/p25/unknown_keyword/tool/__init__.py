from .client import Client, run
