"""TLS for an output. The receiver's certificate and name are always checked."""

import ssl

from ihcreq.orders.outputs.interface import Place, secret
from ihcreq.orders.policy import Settings, Text


class Certificates(Settings):
    ca_file: Place | None = None
    """Default: the system's authorities."""
    cert_file: Place | None = None
    key_file: Place | None = None
    key_password_env: Text | None = None

    @property
    def has_certificates(self) -> bool:
        return bool(self.ca_file or self.cert_file or self.key_file)

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file)
        if self.cert_file:
            # With no password at all, OpenSSL would wait for one at the terminal.
            password = secret(self.key_password_env) if self.key_password_env else ""
            context.load_cert_chain(self.cert_file, self.key_file, password)
        return context
