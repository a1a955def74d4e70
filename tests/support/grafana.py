"""Stands where Grafana would. As a program, it prints the requests of one push, a line each."""

import json

from stallwatch.dashboards.grafana.push import push
from stallwatch.dashboards.links import Links
from tests.support.receiver import Receiver, http


class Grafana(Receiver):
    """Under /sub. Like the real one, it makes a folder once, and replaces a dashboard only when told to."""

    def __init__(self, missing=404):
        super().__init__()
        self.folders, self.boards, self.answer, self._missing = set(), {}, self._answer, missing

    def _answer(self, arrival):
        path, _, body = arrival
        if path == "/sub/api/folders":
            status = 409 if body["uid"] in self.folders else 200
            self.folders.add(body["uid"])
            return http(status)
        if path.startswith("/sub/api/folders/"):
            return http(200 if path.rpartition("/")[2] in self.folders else self._missing)
        if path == "/sub/api/dashboards/db" and body["folderUid"] in self.folders:
            uid = body["dashboard"]["uid"]
            if "id" not in body["dashboard"] and (body["overwrite"] or uid not in self.boards):
                self.boards[uid] = body["dashboard"]
                return http(200, json.dumps({"uid": uid}).encode())
        return http(412)


if __name__ == "__main__":
    with Grafana().up() as grafana:
        list(push(Links(grafana=f"{grafana.url}/sub"), "token"))
    for path, _, body in grafana.arrivals:
        if body:
            print(json.dumps({"path": path.removeprefix("/sub"), "body": body}))
