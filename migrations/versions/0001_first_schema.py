"""The first schema."""

import sqlalchemy as sa
from alembic import op
from procrastinate.schema import SchemaManager
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None

KEY = sa.Text(collation="C")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create_tables()
    # A PNG is compressed already, and trying again costs more than storing it.
    op.execute("ALTER TABLE frame_images ALTER image SET STORAGE EXTERNAL")
    # The queue, as the pinned minor version of Procrastinate has it. Moving the pin takes a new revision,
    # which applies Procrastinate's own migrations to databases made before it.
    op.get_bind().connection.cursor().execute(SchemaManager.get_schema())


def _create_tables() -> None:
    op.create_table(
        "calibrations",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("camera_key", KEY, nullable=False),
        sa.Column("zone", KEY, nullable=True),
        sa.Column("valid_from", MOMENT, nullable=False),
        sa.Column(
            "region",
            postgresql.JSONB(
                none_as_null=True,
            ),
            nullable=True,
        ),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("image", sa.LargeBinary(), nullable=False),
        sa.Column("status", sa.Text(), server_default="queued", nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column(
            "result",
            postgresql.JSONB(
                none_as_null=True,
            ),
            nullable=True,
        ),
        sa.Column("received_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint(
            "status <> 'measured' OR result IS NOT NULL", name=op.f("calibrations_measured_has_result")
        ),
        sa.CheckConstraint(
            "status IN ('queued', 'measured', 'refused')", name=op.f("calibrations_status_is_known")
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("calibrations_camera_key_valid_from_idx"), "calibrations", ["camera_key", "valid_from"]
    )
    op.create_table(
        "cameras",
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("settings", postgresql.JSONB(), nullable=False),
        sa.Column("received_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "day_marks",
        sa.Column("date", sa.Date(), nullable=False),
        sa.Column("counter", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("date"),
    )
    op.create_table(
        "derived_days",
        sa.Column("tray_key", KEY, nullable=False),
        sa.Column("date", sa.Date(), nullable=False),
        sa.Column("temp_min_c", sa.Double(), nullable=True),
        sa.Column("temp_mean_c", sa.Double(), nullable=True),
        sa.Column("temp_max_c", sa.Double(), nullable=True),
        sa.Column("humidity_min_pct", sa.Double(), nullable=True),
        sa.Column("humidity_mean_pct", sa.Double(), nullable=True),
        sa.Column("humidity_max_pct", sa.Double(), nullable=True),
        sa.Column("dli_sun", sa.Double(), nullable=True),
        sa.Column("dli_led", sa.Double(), nullable=True),
        sa.Column("height_cm", sa.Double(), nullable=True),
        sa.Column("decile_1_cm", sa.Double(), nullable=True),
        sa.Column("decile_2_cm", sa.Double(), nullable=True),
        sa.Column("decile_3_cm", sa.Double(), nullable=True),
        sa.Column("decile_4_cm", sa.Double(), nullable=True),
        sa.Column("decile_5_cm", sa.Double(), nullable=True),
        sa.Column("decile_6_cm", sa.Double(), nullable=True),
        sa.Column("decile_7_cm", sa.Double(), nullable=True),
        sa.Column("decile_8_cm", sa.Double(), nullable=True),
        sa.Column("decile_9_cm", sa.Double(), nullable=True),
        sa.Column("decile_10_cm", sa.Double(), nullable=True),
        sa.Column("sun_up", sa.Boolean(), nullable=True),
        sa.Column("climate_coverage", sa.Double(), nullable=True),
        sa.Column("light_coverage", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("tray_key", "date"),
    )
    op.create_index(op.f("derived_days_date_idx"), "derived_days", ["date"])
    op.create_table(
        "frame_images",
        sa.Column("taken_at", MOMENT, nullable=False),
        sa.Column("frame_id", sa.BigInteger(), nullable=False),
        sa.Column("image", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("taken_at", "frame_id"),
        postgresql_partition_by="RANGE (taken_at)",
    )
    op.create_table(
        "frames",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("taken_at", MOMENT, nullable=False),
        sa.Column("camera_key", KEY, nullable=False),
        sa.Column("sent_tray_key", KEY, nullable=False),
        sa.Column("tray_key", KEY, nullable=False),
        sa.Column("x_m", sa.Double(), nullable=True),
        sa.Column("y_m", sa.Double(), nullable=True),
        sa.Column("zone", KEY, nullable=True),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("waiting_for", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("remeasuring", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("pruned", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("calibration_id", sa.BigInteger(), nullable=True),
        sa.Column("height_cm", sa.Double(), nullable=True),
        sa.Column("deciles_cm", postgresql.ARRAY(sa.Double()), nullable=True),
        sa.Column("coverage", sa.Double(), nullable=True),
        sa.Column("received_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint(
            "(status = 'refused') = (reason IS NOT NULL)", name=op.f("frames_refused_for_a_reason")
        ),
        sa.CheckConstraint(
            "(status = 'waiting') = (waiting_for IS NOT NULL)", name=op.f("frames_waits_for_something")
        ),
        sa.CheckConstraint(
            "status = 'queued' OR (status = 'measured') = (height_cm IS NOT NULL)",
            name=op.f("frames_has_scan"),
        ),
        sa.CheckConstraint(
            "status IN ('queued', 'waiting', 'measured', 'refused', 'withdrawn')",
            name=op.f("frames_status_is_known"),
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("taken_at", "camera_key", "sent_tray_key"),
    )
    op.create_index(
        "frames_queued_idx", "frames", ["remeasuring", "id"], postgresql_where=sa.text("status = 'queued'")
    )
    op.create_index(op.f("frames_tray_key_taken_at_idx"), "frames", ["tray_key", "taken_at"])
    op.create_index(
        "frames_waiting_idx", "frames", ["waiting_for"], postgresql_where=sa.text("status = 'waiting'")
    )
    op.create_table(
        "imported_days",
        sa.Column("tray_key", KEY, nullable=False),
        sa.Column("date", sa.Date(), nullable=False),
        sa.Column("temp_min_c", sa.Double(), nullable=True),
        sa.Column("temp_mean_c", sa.Double(), nullable=True),
        sa.Column("temp_max_c", sa.Double(), nullable=True),
        sa.Column("humidity_min_pct", sa.Double(), nullable=True),
        sa.Column("humidity_mean_pct", sa.Double(), nullable=True),
        sa.Column("humidity_max_pct", sa.Double(), nullable=True),
        sa.Column("dli_sun", sa.Double(), nullable=True),
        sa.Column("dli_led", sa.Double(), nullable=True),
        sa.Column("height_cm", sa.Double(), nullable=True),
        sa.Column("decile_1_cm", sa.Double(), nullable=True),
        sa.Column("decile_2_cm", sa.Double(), nullable=True),
        sa.Column("decile_3_cm", sa.Double(), nullable=True),
        sa.Column("decile_4_cm", sa.Double(), nullable=True),
        sa.Column("decile_5_cm", sa.Double(), nullable=True),
        sa.Column("decile_6_cm", sa.Double(), nullable=True),
        sa.Column("decile_7_cm", sa.Double(), nullable=True),
        sa.Column("decile_8_cm", sa.Double(), nullable=True),
        sa.Column("decile_9_cm", sa.Double(), nullable=True),
        sa.Column("decile_10_cm", sa.Double(), nullable=True),
        sa.Column("sun_up", sa.Boolean(), nullable=True),
        sa.Column("received_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("tray_key", "date"),
    )
    op.create_table(
        "light_evidence",
        sa.Column("date", sa.Date(), nullable=False),
        sa.Column("evidence", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("date"),
    )
    op.create_table(
        "models",
        sa.Column("version", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("as_of", sa.Date(), nullable=False),
        sa.Column("harvests_known", sa.Integer(), nullable=False),
        sa.Column("weights", sa.LargeBinary(), nullable=False),
        sa.Column("scores", postgresql.JSONB(), nullable=False),
        sa.Column("accepted", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("pinned", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("trained_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_index(
        op.f("models_pinned_idx"), "models", ["pinned"], unique=True, postgresql_where=sa.text("pinned")
    )
    op.create_table(
        "nights",
        sa.Column("as_of", sa.Date(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("training_error", sa.Text(), nullable=True),
        sa.CheckConstraint("status IN ('running', 'done', 'failed')", name=op.f("nights_status_is_known")),
        sa.PrimaryKeyConstraint("as_of"),
    )
    op.create_table(
        "placements",
        sa.Column("tray_key", KEY, nullable=False),
        sa.Column("placed_at", MOMENT, nullable=False),
        sa.Column("x_m", sa.Double(), nullable=True),
        sa.Column("y_m", sa.Double(), nullable=True),
        sa.Column("zone", KEY, nullable=True),
        sa.Column("frame_id", sa.BigInteger(), nullable=True),
        sa.Column("received_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint("(x_m IS NULL) = (y_m IS NULL)", name=op.f("placements_position_is_whole")),
        sa.PrimaryKeyConstraint("tray_key", "placed_at"),
    )
    op.create_index(
        "placements_setting_position_idx",
        "placements",
        ["tray_key", "placed_at"],
        postgresql_where=sa.text("x_m IS NOT NULL"),
    )
    op.create_index(
        "placements_setting_zone_idx",
        "placements",
        ["tray_key", "placed_at"],
        postgresql_where=sa.text("(frame_id IS NULL OR zone IS NOT NULL)"),
    )
    op.create_table(
        "readings",
        sa.Column("measured_at", MOMENT, nullable=False),
        sa.Column("sensor_key", KEY, nullable=False),
        sa.Column("zone", KEY, nullable=True),
        sa.Column("x_m", sa.Double(), nullable=True),
        sa.Column("y_m", sa.Double(), nullable=True),
        sa.Column("par_umol", sa.Double(), nullable=True),
        sa.Column("temp_c", sa.Double(), nullable=True),
        sa.Column("humidity_pct", sa.Double(), nullable=True),
        sa.Column("led_pct", sa.Double(), nullable=True),
        sa.Column("received_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("measured_at", "sensor_key"),
        postgresql_partition_by="RANGE (measured_at)",
    )
    op.create_table(
        "sensors",
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("last_measured_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "sent_alerts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("last_seen_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "site",
        sa.Column("only_row", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("latitude", sa.Double(), nullable=False),
        sa.Column("longitude", sa.Double(), nullable=False),
        sa.CheckConstraint("only_row", name=op.f("site_has_one_row")),
        sa.PrimaryKeyConstraint("only_row"),
    )
    op.create_table(
        "span_marks",
        sa.Column("first_date", sa.Date(), nullable=False),
        sa.Column("last_date", sa.Date(), nullable=True),
    )
    op.create_table(
        "tokens",
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.Column("revoked_at", MOMENT, nullable=True),
        sa.CheckConstraint("role IN ('robot', 'planner', 'admin')", name=op.f("tokens_role_is_known")),
        sa.PrimaryKeyConstraint("sha256"),
    )
    op.create_index(
        op.f("tokens_key_idx"), "tokens", ["key"], unique=True, postgresql_where=sa.text("revoked_at IS NULL")
    )
    op.create_table(
        "trays",
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "varieties",
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("days_to_harvest", sa.Integer(), nullable=True),
        sa.Column("cut_height_cm", sa.Double(), nullable=True),
        sa.Column("packout_pct", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "orders",
        sa.Column("order_key", KEY, nullable=False),
        sa.Column("variety_key", KEY, nullable=False),
        sa.Column("order_id", sa.Text(), nullable=False),
        sa.Column("due_on", sa.Date(), nullable=False),
        sa.Column("mass_kg", sa.Double(), nullable=False),
        sa.Column("customer", sa.Text(), nullable=True),
        sa.Column("received_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.CheckConstraint("mass_kg >= 0", name=op.f("orders_mass_is_not_negative")),
        sa.ForeignKeyConstraint(["variety_key"], ["varieties.key"]),
        sa.PrimaryKeyConstraint("order_key", "variety_key"),
    )
    op.create_index(op.f("orders_due_on_idx"), "orders", ["due_on"])
    op.create_table(
        "plantings",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("tray_key", KEY, nullable=False),
        sa.Column("transplanted_on", sa.Date(), nullable=False),
        sa.Column("variety_key", KEY, nullable=False),
        sa.Column("cut_number", sa.Integer(), nullable=True),
        sa.Column("planned_harvest_on", sa.Date(), nullable=True),
        sa.Column("cut_height_cm", sa.Double(), nullable=True),
        sa.Column("harvested_on", sa.Date(), nullable=True),
        sa.Column("harvest_cut_height_cm", sa.Double(), nullable=True),
        sa.Column("harvest_mass_g", sa.Double(), nullable=True),
        sa.Column("regrows", sa.Boolean(), nullable=True),
        sa.Column("discarded_on", sa.Date(), nullable=True),
        sa.Column("replaced_on", sa.Date(), nullable=True),
        sa.Column(
            "ended_on",
            sa.Date(),
            sa.Computed("LEAST(harvested_on, discarded_on, replaced_on)", persisted=True),
            nullable=True,
        ),
        sa.Column("received_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.Column("harvest_received_at", MOMENT, nullable=True),
        sa.CheckConstraint(
            "COALESCE(harvested_on, discarded_on) <= replaced_on", name=op.f("plantings_one_at_a_time")
        ),
        sa.CheckConstraint(
            "discarded_on >= transplanted_on", name=op.f("plantings_discarded_after_transplant")
        ),
        sa.CheckConstraint(
            "harvest_mass_g IS NULL OR harvested_on IS NOT NULL",
            name=op.f("plantings_weighed_when_harvested"),
        ),
        sa.CheckConstraint(
            "harvested_on > transplanted_on", name=op.f("plantings_harvested_after_transplant")
        ),
        sa.CheckConstraint("harvested_on IS NULL OR discarded_on IS NULL", name=op.f("plantings_ends_once")),
        sa.CheckConstraint(
            "planned_harvest_on > transplanted_on", name=op.f("plantings_planned_after_transplant")
        ),
        sa.CheckConstraint("replaced_on > transplanted_on", name=op.f("plantings_replaced_after_transplant")),
        sa.ForeignKeyConstraint(["tray_key"], ["trays.key"]),
        sa.ForeignKeyConstraint(["variety_key"], ["varieties.key"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("tray_key", "transplanted_on"),
    )
    op.create_index(op.f("plantings_ended_on_idx"), "plantings", ["ended_on"])
    op.create_index(
        op.f("plantings_variety_key_harvested_on_idx"), "plantings", ["variety_key", "harvested_on"]
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("as_of", sa.Date(), nullable=False),
        sa.Column("model_version", sa.Integer(), nullable=True),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("issued_at", MOMENT, server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["model_version"], ["models.version"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("runs_as_of_id_idx"), "runs", ["as_of", "id"])
    op.create_table(
        "sessions",
        sa.Column("sha256", sa.LargeBinary(), nullable=False),
        sa.Column("token_sha256", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.Column("notice", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["token_sha256"], ["tokens.sha256"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("sha256"),
    )
    op.create_table(
        "forecasts",
        sa.Column("planting_id", sa.BigInteger(), nullable=False),
        sa.Column("as_of", sa.Date(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("last_scan_on", sa.Date(), nullable=True),
        sa.Column("curve", sa.LargeBinary(), nullable=False),
        sa.Column("baseline", sa.LargeBinary(), nullable=False),
        sa.Column("notes", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(["planting_id"], ["plantings.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
        sa.PrimaryKeyConstraint("planting_id", "as_of", "run_id"),
    )
    op.create_table(
        "scores",
        sa.Column("planting_id", sa.BigInteger(), nullable=False),
        sa.Column("harvested_on", sa.Date(), nullable=False),
        sa.Column("cut_height_cm", sa.Double(), nullable=True),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("scanned_height_cm", sa.Double(), nullable=True),
        sa.Column("mass_g", sa.Double(), nullable=True),
        sa.Column("mass_low_g", sa.Double(), nullable=True),
        sa.Column("mass_high_g", sa.Double(), nullable=True),
        sa.Column("baseline_mass_g", sa.Double(), nullable=True),
        sa.Column("height_cm", sa.Double(), nullable=True),
        sa.Column("height_low_cm", sa.Double(), nullable=True),
        sa.Column("height_high_cm", sa.Double(), nullable=True),
        sa.Column("baseline_height_cm", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["planting_id"], ["plantings.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("planting_id"),
    )
    op.create_table(
        "standings",
        sa.Column("planting_id", sa.BigInteger(), nullable=False),
        sa.Column("last_scan_on", sa.Date(), nullable=True),
        sa.Column("height_cm", sa.Double(), nullable=True),
        sa.Column("batch_height_cm", sa.Double(), nullable=True),
        sa.Column("lagging", sa.Boolean(), nullable=False),
        sa.Column("dli", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["planting_id"], ["plantings.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("planting_id"),
    )
    op.create_table(
        "variety_medians",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("variety_key", KEY, nullable=False),
        sa.Column("regrown", sa.Boolean(), nullable=False),
        sa.Column("days_to_harvest", sa.Integer(), nullable=False),
        sa.Column("cut_height_cm", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
        sa.PrimaryKeyConstraint("run_id", "variety_key", "regrown"),
    )
