"""The ledger's stored format, in SQL that SQLite 3.34 knows. What must never happen is refused by the database."""

APPLICATION_ID = int.from_bytes(b"ihcq")
FORMAT_VERSION = 2


def _refuse(name: str, when: str, why: str) -> str:
    return f"CREATE TRIGGER IF NOT EXISTS {name} BEFORE {when} BEGIN SELECT RAISE(ABORT, '{why}'); END"


def _index(name: str, on: str, unique: bool = False) -> str:
    return f"CREATE {'UNIQUE ' * unique}INDEX IF NOT EXISTS {name} ON {on}"


STATEMENTS = (
    # A slide is `placed` while its state follows from today's export and settings.
    """CREATE TABLE IF NOT EXISTS slides (
        id INTEGER PRIMARY KEY, scanner TEXT NOT NULL, path TEXT NOT NULL, signature TEXT NOT NULL,
        size INTEGER NOT NULL, mode TEXT NOT NULL, seen_at REAL NOT NULL, changed_at REAL NOT NULL,
        state TEXT NOT NULL DEFAULT 'waiting', reason TEXT NOT NULL DEFAULT '', attempts INTEGER NOT NULL DEFAULT 0,
        sha256 TEXT, facts TEXT NOT NULL DEFAULT '{}', modified_at REAL, gone INTEGER NOT NULL DEFAULT 0,
        placed INTEGER NOT NULL DEFAULT 0, slide_key TEXT NOT NULL DEFAULT '', case_key TEXT NOT NULL DEFAULT '',
        judged INTEGER NOT NULL DEFAULT 0)""",
    _index("slides_by_path", "slides (path)"),
    _index("slides_by_content", "slides (sha256, judged)"),
    _index("slides_by_size", "slides (size, gone, modified_at)"),
    _index("judged_by_size", "slides (size, judged)"),
    _index("judged_by_scanner", "slides (scanner, judged)"),
    _index("slides_by_state", "slides (state, attempts)"),
    _index("slides_by_slide", "slides (slide_key)"),
    _index("slides_by_case", "slides (case_key)"),
    _index("slides_present", "slides (gone, scanner, path, signature)"),
    _index("slides_undated", "slides (modified_at) WHERE modified_at IS NULL"),
    _index("slides_unplaced", "slides (id) WHERE placed = 0"),
    """CREATE TABLE IF NOT EXISTS orders (
        id TEXT PRIMARY KEY, case_key TEXT NOT NULL, block_key TEXT NOT NULL, panel_key TEXT NOT NULL,
        panel TEXT NOT NULL, finding TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
        created_at REAL NOT NULL, released_at REAL, released_by TEXT, doubt TEXT NOT NULL DEFAULT '',
        overruled TEXT NOT NULL DEFAULT '', superseded INTEGER NOT NULL DEFAULT 0,
        CHECK (NOT superseded OR state IN ('suppressed', 'cancelled')))""",
    _index("one_order_a_block", "orders (case_key, block_key, panel_key) WHERE NOT superseded", unique=True),
    _index("orders_by_case", "orders (case_key)"),
    _index("orders_by_state", "orders (state)"),
    _index("orders_by_release", "orders (released_at)"),
    # A message is ready (it has never arrived), sending, doubtful (it may have arrived) or closed.
    """CREATE TABLE IF NOT EXISTS messages (
        id TEXT PRIMARY KEY, order_id TEXT NOT NULL REFERENCES orders, cancel INTEGER NOT NULL, body BLOB NOT NULL,
        address TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'ready', attempts INTEGER NOT NULL DEFAULT 0)""",
    _index("messages_by_order", "messages (order_id)"),
    _index("one_open_message", "messages (order_id) WHERE state != 'closed'", unique=True),
    # The last that the export said of each case. The digest is NULL once the case has left it.
    "CREATE TABLE IF NOT EXISTS cases (case_key TEXT PRIMARY KEY, digest TEXT, listing TEXT NOT NULL)",
    _index("cases_listed", "cases (case_key, digest) WHERE digest IS NOT NULL"),
    "CREATE TABLE IF NOT EXISTS unsettled (case_key TEXT PRIMARY KEY)",
    """CREATE TABLE IF NOT EXISTS audit (
        number INTEGER PRIMARY KEY, at REAL NOT NULL, event TEXT NOT NULL, slide_id INTEGER, order_id TEXT,
        details TEXT NOT NULL)""",
    "CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    _refuse("audit_unchanged", "UPDATE ON audit", "the audit trail is append-only"),
    _refuse("audit_kept", "DELETE ON audit", "the audit trail is append-only"),
    # REPLACE deletes without firing the trigger above.
    _refuse(
        "audit_not_replaced",
        "INSERT ON audit WHEN EXISTS (SELECT 1 FROM audit WHERE number = NEW.number)",
        "the audit trail is append-only",
    ),
    _refuse("slides_kept", "DELETE ON slides", "slides are never deleted"),
    _refuse("orders_kept", "DELETE ON orders", "orders are never deleted"),
    _refuse(
        "orders_unchanged",
        "UPDATE OF id, case_key, block_key, panel_key, panel ON orders",
        "an order keeps its block and panel",
    ),
    _refuse(
        "patient_unchanged",
        "UPDATE OF finding ON orders WHEN "
        "json_extract(OLD.finding, '$.identity.patient') IS NOT json_extract(NEW.finding, '$.identity.patient')",
        "an order keeps its patient",
    ),
    _refuse(
        "shadow_is_never_sent",
        "UPDATE OF state ON orders WHEN OLD.state = 'shadow' AND NOT NEW.superseded",
        "a shadow order is never sent",
    ),
    _refuse("superseded_is_final", "UPDATE ON orders WHEN OLD.superseded", "a superseded order is final"),
    _refuse("messages_kept", "DELETE ON messages", "messages are never deleted"),
    _refuse("messages_unchanged", "UPDATE OF id, order_id, cancel, body, address ON messages", "a message is fixed"),
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

FROM_VERSION_1 = (
    "CREATE TEMP TABLE old_slides AS SELECT * FROM slides",
    "CREATE TEMP TABLE old_orders AS SELECT * FROM orders ORDER BY rowid",
    "DROP TABLE slides",
    "DROP TABLE orders",
    *STATEMENTS,
    "INSERT INTO orders SELECT *, '', '', 0 FROM old_orders ORDER BY rowid",
    """INSERT INTO slides SELECT *, NULL,
        state IN ('replaced', 'vanished') OR id NOT IN (SELECT max(id) FROM old_slides GROUP BY scanner, path),
        0, '', '', state IN ('request', 'no_request', 'not_assessed') FROM old_slides""",
    """UPDATE slides SET facts = json_set(facts, '$.slide', json_extract(facts, '$.identity.slide'))
        WHERE json_extract(facts, '$.identity') IS NOT NULL""",
    """UPDATE slides SET facts = json_set(facts, '$.decision', state, '$.reason', reason, '$.barcodes', json('{}'))
        WHERE judged""",
    "DROP TABLE old_slides",
    "DROP TABLE old_orders",
)
"""To be run in one transaction, with foreign keys off."""
