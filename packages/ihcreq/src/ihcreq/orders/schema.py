"""The ledger's stored format. What must never happen is refused by the database itself."""

APPLICATION_ID = int.from_bytes(b"ihcq")
FORMAT_VERSION = 1


def _refuse(name: str, when: str, why: str) -> str:
    return f"CREATE TRIGGER {name} BEFORE {when} BEGIN SELECT RAISE(ABORT, '{why}'); END"


STATEMENTS = (
    """CREATE TABLE slides (
        id INTEGER PRIMARY KEY, scanner TEXT NOT NULL, path TEXT NOT NULL, signature TEXT NOT NULL,
        size INTEGER NOT NULL, mode TEXT NOT NULL, seen_at REAL NOT NULL, changed_at REAL NOT NULL,
        state TEXT NOT NULL DEFAULT 'waiting', reason TEXT NOT NULL DEFAULT '', attempts INTEGER NOT NULL DEFAULT 0,
        sha256 TEXT, facts TEXT NOT NULL DEFAULT '{}')""",
    "CREATE INDEX slides_by_path ON slides (scanner, path)",
    "CREATE INDEX slides_by_content ON slides (sha256)",
    """CREATE TABLE orders (
        id TEXT PRIMARY KEY, case_key TEXT NOT NULL, block_key TEXT NOT NULL, panel_key TEXT NOT NULL,
        panel TEXT NOT NULL, finding TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
        created_at REAL NOT NULL, released_at REAL, released_by TEXT,
        UNIQUE (case_key, block_key, panel_key))""",
    # A message is ready (it has never arrived), sending, doubtful (it may have arrived) or closed.
    """CREATE TABLE messages (
        id TEXT PRIMARY KEY, order_id TEXT NOT NULL REFERENCES orders, cancel INTEGER NOT NULL, body BLOB NOT NULL,
        address TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'ready', attempts INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX messages_by_order ON messages (order_id)",
    "CREATE UNIQUE INDEX one_open_message ON messages (order_id) WHERE state != 'closed'",
    """CREATE TABLE audit (
        number INTEGER PRIMARY KEY, at REAL NOT NULL, event TEXT NOT NULL, slide_id INTEGER, order_id TEXT,
        details TEXT NOT NULL)""",
    "CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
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
    _refuse("shadow_is_final", "UPDATE OF state ON orders WHEN OLD.state = 'shadow'", "shadow is final"),
    _refuse("messages_kept", "DELETE ON messages", "messages are never deleted"),
    _refuse("messages_unchanged", "UPDATE OF id, order_id, cancel, body, address ON messages", "a message is fixed"),
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
