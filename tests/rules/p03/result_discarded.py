import os.path

import pytest


def clean(name: str, widget, count):
    name.replace("a", "b")  #! result-discarded
    os.path.join(name, "x")  #! result-discarded
    count == 1  #! result-discarded
    widget.close  #! result-discarded:hardening
    widget.lower()
    with pytest.raises(TypeError):
        widget < 1
