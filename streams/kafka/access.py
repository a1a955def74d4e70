"""How Kafka is reached: TLS and SASL."""

import ssl
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, SecretStr

from stallwatch.monitor.errors import UserError

SESSION_TIMEOUT = 6.0  # seconds; the least that a broker allows by default, so a dead worker is replaced soon

File = Annotated[Path, AfterValidator(Path.expanduser)]


class KafkaAccess(BaseModel):
    """The settings with which Kafka is reached."""

    kafka_tls: bool = False
    kafka_ca: File | None = None
    kafka_cert: File | None = None
    kafka_key: File | None = None
    kafka_user: str | None = None
    kafka_password: SecretStr | None = None
    kafka_sasl: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    kafka_session_timeout: float = Field(SESSION_TIMEOUT, ge=3, le=1800)

    def kafka_options(self) -> dict[str, Any]:
        """The settings as aiokafka's clients take them."""
        uses_tls = self.kafka_tls or self.kafka_ca or self.kafka_cert or self.kafka_key
        protocol = "SSL" if uses_tls else "PLAINTEXT"
        options = {"security_protocol": protocol, "ssl_context": self._tls() if uses_tls else None}
        if not self.kafka_user and not self.kafka_password:
            return options
        if not self.kafka_user or not self.kafka_password:
            raise UserError("Kafka's SASL needs both `kafka_user` and `kafka_password`.")
        return options | {
            "security_protocol": f"SASL_{protocol}",
            "sasl_mechanism": self.kafka_sasl,
            "sasl_plain_username": self.kafka_user,
            "sasl_plain_password": self.kafka_password.get_secret_value(),
        }

    def _tls(self) -> ssl.SSLContext:
        """A context that checks the broker's certificate and its name."""
        for file in filter(None, (self.kafka_ca, self.kafka_cert, self.kafka_key)):
            file.open("rb").close()  # OpenSSL would not say which one it misses
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca)
        except ssl.SSLError:
            raise UserError(f"{self.kafka_ca} holds no certificate in PEM.") from None
        if self.kafka_key and not self.kafka_cert:
            raise UserError("`kafka_key` goes with `kafka_cert`.")
        try:
            if self.kafka_cert:
                context.load_cert_chain(self.kafka_cert, self.kafka_key, password="")  # or it would ask the terminal
        except ssl.SSLError:
            files = " and ".join(map(str, filter(None, (self.kafka_cert, self.kafka_key))))
            raise UserError(f"{files} must hold a certificate and its key, in PEM and without a password.") from None
        return context
