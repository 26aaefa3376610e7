"""Which distribution provides which module, determined without installing either."""

import re
import sys
from functools import cache

# The minor version of Python 3 that added each of these modules.
ADDED = {"zoneinfo": 9, "graphlib": 9, "tomllib": 11, "annotationlib": 14, "compression": 14, "profiling": 15}
_REMOVED = (
    "aifc asynchat asyncore audioop cgi cgitb crypt distutils imghdr imp lib2to3 mailcap msilib nntplib pipes smtpd "
    "sndhdr spwd sre_compile sre_constants sre_parse sunau telnetlib uu xdrlib "
    "BaseHTTPServer ConfigParser Cookie HTMLParser Queue SimpleHTTPServer SocketServer StringIO Tkinter __builtin__ "
    "_winreg cPickle cStringIO commands cookielib htmlentitydefs httplib md5 sets thread urllib2 urlparse xmlrpclib"
)
STANDARD = frozenset({*sys.stdlib_module_names, *ADDED, *_REMOVED.split(), "__main__", "_typeshed", "test"})


def _parse_table(text: str) -> dict[str, list[str]]:
    return {key: values.split(",") for key, _, values in (entry.partition("=") for entry in text.split())}


# The lower-case modules that cannot be derived from the name of their distribution on PyPI or conda-forge.
_MODULES = _parse_table(
    "pillow=pil pillow-simd=pil beautifulsoup4=bs4 scikit-learn=sklearn scikit-image=skimage opencv=cv2 py-opencv=cv2 "
    "opencv-python=cv2 opencv-contrib-python=cv2 setuptools=pkg_resources protobuf=google attrs=attr pyserial=serial "
    "pycryptodome=crypto pycryptodomex=cryptodome pygobject=gi mysqlclient=mysqldb pymupdf=fitz pymongo=bson,gridfs "
    "djangorestframework=rest_framework djangorestframework-simplejwt=rest_framework_simplejwt biopython=bio "
    "pywin32=win32api,win32com,win32con,win32console,win32event,win32file,win32gui,win32pipe,win32process,"
    "win32security,win32service,win32serviceutil,pywintypes,pythoncom,winerror,ntsecuritycon,servicemanager "
    "matplotlib=mpl_toolkits,pylab dnspython=dns pyobjc=objc,appkit,foundation,quartz,cocoa pytest=_pytest,py "
    "python-ldap=ldapurl wxpython=wx setuptools-scm=vcs_versioning grpcio=grpc pytorch=torch pyhumps=humps "
    "python-telegram-bot=telegram websocket-client=websocket django-filter=django_filters faiss-cpu=faiss "
    "social-auth-app-django=social_django django-oauth-toolkit=oauth2_provider pysocks=socks apache-airflow=airflow "
    "markdown-it-py=markdown_it ruamel-yaml=ruamel pymdown-extensions=pymdownx llama-cpp-python=llama_cpp"
)
# The lower-case modules that a distribution always installs through its own requirements.
_TRANSITIVE_MODULES = _parse_table(
    "flask=werkzeug,jinja2,click,markupsafe,itsdangerous,blinker requests=urllib3,certifi,idna,charset_normalizer "
    "boto3=botocore,dateutil,urllib3,jmespath jinja2=markupsafe fastapi=starlette,pydantic,anyio python-dateutil=six "
    "sphinx=docutils,pygments,jinja2,babel,requests,packaging pandas=numpy,dateutil,pytz django=asgiref,sqlparse "
    "pydantic=pydantic_core,typing_extensions,annotated_types pydantic-settings=pydantic,dotenv scipy=numpy "
    "celery=kombu,billiard,click pytest=pluggy,packaging aiohttp=yarl,multidict,attr httpx=httpcore,anyio,certifi,idna "
    "typer=click,rich twisted=zope,attr pyopenssl=cryptography rich=pygments,markdown_it flask-sqlalchemy=sqlalchemy "
    "flask-wtf=wtforms flask-migrate=alembic flask-babel=babel,pytz jsonschema=referencing,attr starlette=anyio "
    "google-api-python-client=httplib2,google,requests matplotlib=numpy,cycler,pil,dateutil,packaging textual=rich "
    "mypy=mypy_extensions aiobotocore=botocore gradio=fastapi,pandas,pil,pydantic,httpx sqlmodel=sqlalchemy,pydantic "
    "streamlit=pandas,pil,requests,altair,click torchvision=torch,pil torch=sympy,jinja2,networkx,filelock,fsspec "
    "transformers=huggingface_hub,tokenizers,numpy,tqdm,yaml,packaging,safetensors scikit-learn=scipy,joblib "
    "seaborn=matplotlib,pandas tensorflow=keras,numpy,requests openai=httpx,pydantic,tqdm anthropic=httpx,pydantic "
    "mcp=anyio,httpx,pydantic,starlette,uvicorn,jsonschema alembic=sqlalchemy,mako sqlalchemy=typing_extensions "
    "uvicorn=click,h11 ipython=traitlets,pygments jupyter=ipython datasets=pandas,pyarrow,requests,tqdm,yaml "
    "opencv-python=numpy scrapy=twisted,lxml,parsel,itemadapter paramiko=cryptography djangorestframework=django "
    "langchain=langchain_core,pydantic,requests,yaml mkdocs=markdown,yaml,jinja2,click discord-py=aiohttp "
    "sentence-transformers=transformers,torch,sklearn cookiecutter=jinja2,click,yaml,requests "
    "geopandas=pandas,shapely xarray=pandas jax=numpy,scipy"
)
# Lower-case modules whose distribution is known, so that no requirement with an unrelated name provides them.
_KNOWN_MODULES = (
    "aiofiles aiohttp alembic anthropic anyio arrow asyncpg attr attrs babel bcrypt boto3 botocore bs4 cachetools "
    "celery certifi chardet click colorama cryptography cv2 dateutil distro django docutils dotenv fastapi filelock "
    "flask httpx idna importlib_metadata importlib_resources jinja2 jsonschema jwt loguru lxml markdown markupsafe "
    "matplotlib mock msgpack networkx numpy openai openpyxl orjson packaging pandas paramiko pil pkg_resources "
    "platformdirs plotly polars psutil psycopg psycopg2 pyarrow pydantic pygments pymongo pymysql pytest pytz redis "
    "requests rich scipy seaborn selenium setuptools six sklearn sqlalchemy starlette streamlit structlog sympy "
    "tabulate tenacity toml tomli tomlkit torch tornado tqdm transformers typer typing_extensions ujson urllib3 "
    "uvicorn websockets werkzeug yaml"
)
FAMILIAR = frozenset(_KNOWN_MODULES.split())

# Distributions that another one imports, if they are installed, for one of its optional features.
_OPTIONAL_BACKENDS = _parse_table(
    "pandas=matplotlib,openpyxl,xlrd,xlsxwriter,pyarrow,fastparquet,tables,tabulate,jinja2,scipy,sqlalchemy,lxml,"
    "html5lib,beautifulsoup4,numexpr,bottleneck,s3fs,gcsfs,fsspec polars=pyarrow,fastexcel,xlsxwriter,pandas,numpy "
    "django=pillow,redis,pymemcache,pylibmc,bcrypt,argon2-cffi,jinja2,docutils,pyyaml beautifulsoup4=lxml,html5lib "
    "fastapi=python-multipart,email-validator,jinja2,itsdangerous,httpx starlette=python-multipart,jinja2,itsdangerous "
    "pydantic=email-validator pydantic-settings=python-dotenv flask=python-dotenv,asgiref flask-wtf=email-validator "
    "wtforms=email-validator celery=redis,sqlalchemy,msgpack redis=hiredis pyjwt=cryptography pymysql=cryptography "
    "passlib=bcrypt,argon2-cffi requests=pysocks,chardet httpx=h2,socksio uvicorn=httptools,websockets,watchfiles,"
    "pyyaml,python-dotenv "
    "transformers=torch,accelerate,sentencepiece,protobuf,bitsandbytes,tiktoken plotly=kaleido,nbformat,pandas "
    "markdown=pygments xarray=netcdf4,h5netcdf,dask,zarr,matplotlib,scipy aiohttp=aiodns qrcode=pillow"
)
# Drivers, servers, programs, data and plugins, which are used without an import.
_IMPLICITLY_USED = re.compile(
    r"psycopg.*|asyncpg|aiosqlite|mysql.*|pymysql|gunicorn|uvicorn|uwsgi|gevent|eventlet|greenlet|uvloop|daphne|tzdata|"
    r"certifi|brotli.*|zstandard|setuptools|pip|wheel|colorama|ipykernel|ipython|ipywidgets|notebook|jupyter.*|"
    r"service-identity|pywin32|pyreadline3?|windows-curses|types-.*|pytest|ruff|black|flake8|mypy|pylint|isort|tox|"
    r"coverage|pre-commit|twine|(pytest|flake8|sphinx|sphinxcontrib|mkdocs|opentelemetry|nvidia)-.*|"
    r".*-(stubs|plugin|theme|bin|cli)"
)


@cache
def get_module_names(distribution: str) -> frozenset[str]:
    """Return the lower-case top-level modules that are known or conventional for the canonical name `distribution`."""
    base_name = re.sub(r"-(binary|bin|cpu|gpu|slim|base|headless)$", "", distribution)
    stem = re.sub(r"^(python-?|py-?)|-?(python|py)$", "", base_name)
    stems = {distribution, base_name, stem}
    if stem not in FAMILIAR:
        stems.add(stem.rstrip("0123456789"))  # a major version, as in `python-mpd2`
    if stem.startswith("django-") and stem.removeprefix("django-") not in FAMILIAR:
        stems.add(stem.removeprefix("django-"))
    names = {name.replace("-", separator) for name in stems for separator in ("_", "")}
    return frozenset({*names, *_MODULES.get(base_name, ())})


def provides(distribution: str, module: str) -> bool:
    """Return whether `distribution` may install the top-level `module`. A similar name suffices for an unknown one."""
    module = module.lower()
    if module in get_module_names(distribution):
        return True
    if module in FAMILIAR:  # `pytest-mock` does not provide `mock`
        return False
    joined_module, joined_distribution = module.replace("_", ""), distribution.replace("-", "")
    is_substring = len(joined_module) > 3 and joined_module in joined_distribution
    return is_substring or joined_module in distribution.split("-") or module.startswith(f"{joined_distribution}_")


def is_known_distribution(distribution: str) -> bool:
    return not FAMILIAR.isdisjoint(get_module_names(distribution))


@cache
def get_transitive_modules(distribution: str) -> frozenset[str]:
    """Return the lower-case modules that the well-known requirements of `distribution` provide."""
    modules = set(_TRANSITIVE_MODULES.get(distribution.removesuffix("-headless"), ()))
    framework = distribution.partition("-")[0]
    if framework != distribution and framework in FAMILIAR:  # an extension requires what it extends
        modules.add(framework)
    dependencies = [name for name in _TRANSITIVE_MODULES if not modules.isdisjoint(get_module_names(name))]
    return frozenset(modules.union(*map(get_transitive_modules, set(dependencies) - {distribution})))


def may_extra_provide(distribution: str, module: str) -> bool:
    """Return whether an extra of `distribution` may install `module`. Any extra of an unknown distribution may."""
    if distribution == "fastapi" or not is_known_distribution(distribution):  # `fastapi[standard]` installs dozens
        return True
    return any(provides(backend, module) for backend in _OPTIONAL_BACKENDS.get(distribution, ()))


def is_used_implicitly(distribution: str, declared_names: set[str]) -> bool:
    """Return whether `distribution` works without an import, by itself or through one of `declared_names`."""
    is_backend = any(distribution in _OPTIONAL_BACKENDS[name] for name in _OPTIONAL_BACKENDS.keys() & declared_names)
    return is_backend or bool(_IMPLICITLY_USED.fullmatch(distribution))
