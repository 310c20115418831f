"""What must not be stored again, the versions of a file, and redos of several videos."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("video_id", sa.Integer(), nullable=False),
        sa.Column("until", sa.Float(), nullable=False),
        sa.Column("whole", sa.Boolean(), nullable=False),
        sa.Column("trajectory", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_erasures_fingerprint", "erasures", ["fingerprint"])
    op.create_table(
        "file_versions",
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("original", sa.Text(), nullable=False),
        sa.Column("opening", sa.Integer(), nullable=False),
        sa.Column("packets", sa.Integer(), nullable=False),
        sa.Column("checksums", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("fingerprint"),
    )
    op.create_index("ix_file_versions_original", "file_versions", ["original"])
    op.create_index("ix_file_versions_opening", "file_versions", ["opening"])
    op.create_table(
        "redo_batches",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("newest_video", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
