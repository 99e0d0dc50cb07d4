"""Postgres: the connection, the embedded cluster, migrations and bulk transfer."""
