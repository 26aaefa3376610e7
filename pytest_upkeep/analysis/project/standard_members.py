"""Members that the standard library has although its stubs omit them. Its source is read, never imported."""

import re
import sysconfig
from functools import cache
from pathlib import Path


@cache
def list_standard_attributes(package: str) -> set[str]:
    """Return the attributes that the source of the standard module or package `package` mentions."""
    directory = Path(sysconfig.get_path("stdlib"))
    files = [*directory.glob(f"{package}.py"), *directory.glob(f"{package}/**/*.py")]
    return {*re.findall(r"(?:self\.|def )(\w+)", file.read_text(encoding="utf-8", errors="replace")) for file in files}


@cache
def list_standard_names(module: str) -> set[str]:
    """Return the names that the source of a standard module binds. Its stub omits those that are undocumented."""
    stem = Path(sysconfig.get_path("stdlib"), *module.replace("os.path", "posixpath").split("."))
    files = [file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    imports = re.findall(r"(?m)^(?:lazy )?(?:from \S+ )?import (\([^)]*|.*)", text)
    definitions = re.findall(r"(?m)^\s*(?:def|class) (\w+)|^(\w+) *=", text)
    return {*re.findall(r"\w+", " ".join(imports)), *(function or variable for function, variable in definitions)}
