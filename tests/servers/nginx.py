"""nginx, with the `server` block that it is given."""

from .programs import program
from .server import Server

SETTINGS = """\
daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
{sites}
}}
"""


class Nginx(Server):
    sites = ""

    def prepare(self):
        (self.folder / "nginx.conf").write_text(SETTINGS.format(sites=self.sites))

    def command(self):
        return [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def ready(self):
        return "getrlimit" in self.output()
