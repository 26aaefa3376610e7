import builtins
import gettext

gettext.install("shop", names=["ngettext"])
builtins.settings = {}


def compute_area(radius):
    return math.pi * radius**2  #! undefined-name


def format_rows(rows: "Table"):  #! undefined-name:hardening
    return _("Rows"), ngettext("row", "rows", len(rows)), settings


try:
    text_type = unicode
except NameError:
    text_type = str
