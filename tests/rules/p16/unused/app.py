import django

# arrow is no longer needed.
INSTALLED_APPS = ["corsheaders"]
DATABASE = "oracle+oracledb://db"
