from pytest_upkeep.api import Pass, Source


def _is_program(source: Source) -> bool:
    markers = ("__main__", "sys.exit", "SystemExit", "process.exit", "os.Exit", "func main(", "fn main(", " main(int")
    return source.is_code and (source.language == "shell" or source.text.startswith("#!") or source.has(*markers))


PASS = Pass(
    "p19",
    "exit-contract",
    scope="programs",
    applies=_is_program,
    brief="Read this as a script that calls it would. Follow each way it can fail to its exit status, and each "
    "message to its stream. Report failure that exits 0, success that does not, a child's status that is lost, and "
    "diagnostics mixed into output that another program would parse.",
)
