import sqlalchemy as sa  #! unused-import:hardening
from alembic import op


def upgrade():
    op.drop_column("item", "cost")
