class Exporter:
    def __init__(self, path, encoding):
        self.path = path


class ConsoleExporter(Exporter):
    def __init__(self, color=False):
        self.color = color


class Parser:
    def __init__(self, grammar):
        self.grammar = grammar


def create_exporter(exporters: dict[str, type[Exporter]], kind):
    exporter_class = exporters[kind]
    exporter_class()
    exporters[kind](
        color=True,
    )
    return Exporter("report.csv")  #! wrong-arguments


def create_parser(parsers: dict[str, type[Parser]], kind):
    return parsers[kind]()  #! wrong-arguments


def create_exporters(exporters: dict[str, type[Exporter]]):
    for exporter_class in exporters.values():
        yield exporter_class(color=True)
    default_class = Exporter
    yield default_class("report.csv")  #! wrong-arguments
