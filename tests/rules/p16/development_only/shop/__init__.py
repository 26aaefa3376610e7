import plotly
import yaml  #! development-only


def show():
    import rich  #! development-only:hardening
