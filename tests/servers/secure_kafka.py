"""Kafka with two more ports: TLS with clients' certificates, and SASL over TLS.

It takes access lists, which do not bind the plain port, and a group may have two members.
"""

import subprocess

from .kafka import Kafka
from .programs import program
from .server import free_port

USER, PASSWORD = "watcher", "1234-not-a-secret"

SETTINGS = """\
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,SASL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=broker.pem
ssl.truststore.type=PEM
ssl.truststore.location=client.crt
listener.name.tls.ssl.client.auth=required
sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN
listener.name.sasl.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.sasl.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required user_{user}="{password}";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS
group.max.size=2
"""


class SecureKafka(Kafka):
    def __init__(self, folder):
        super().__init__(folder)
        self.tls_address, self.sasl_address = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self.more_listeners = f",TLS://{self.tls_address},SASL://{self.sasl_address}"
        self.more_settings = SETTINGS.format(modules="org.apache.kafka.common.security", user=USER, password=PASSWORD)
        self.more_formatting = ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"]

    def prepare(self):
        for name in ("broker", "client"):
            key, certificate = (self.folder / f"{name}.{kind}" for kind in ("key", "crt"))
            making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
            files = ["-subj", f"/CN={name}", "-keyout", key, "-out", certificate]
            subprocess.run([program("openssl"), *making.split(), *files], check=True, capture_output=True)
            (self.folder / f"{name}.pem").write_text(key.read_text() + certificate.read_text())
        super().prepare()
