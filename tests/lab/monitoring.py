"""Real Prometheus and Alertmanager, and the queries of our dashboards."""

import json
from urllib.parse import urlencode

import yaml

from tests.lab.envs import ROOT
from tests.lab.needs import needs
from tests.lab.process import free_port, new_folder
from tests.lab.servers import Server


def dashboards(folder=ROOT):
    return {
        path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("dashboards/*.json"))
    }


def queries(folder=ROOT):
    """Each query of each panel and annotation, as (where, expression)."""
    for name, dashboard in dashboards(folder).items():
        for annotation in dashboard["annotations"]["list"]:
            yield f"{name}: {annotation['name']}", annotation["expr"]
        for panel in dashboard["panels"]:
            for target in panel.get("targets", ()):
                yield f"{name}: {panel['title']}", target["expr"]


class Alertmanager(Server):
    def __init__(self, config):
        needs("prometheus-alertmanager")
        port = free_port()
        command = ["prometheus-alertmanager", f"--config.file={config}", "--storage.path=data"]
        command += [f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
        super().__init__(command, port=port, health="/-/ready")

    def states(self):
        """`active` or `suppressed`, by the name of each alert."""
        alerts = self.request("/api/v2/alerts").json()
        return {alert["labels"]["alertname"]: alert["status"]["state"] for alert in alerts}


class Prometheus(Server):
    """Scrapes the sidecars on `ports` as the job `models`, to which `job` can add settings."""

    def __init__(self, ports, rules, alertmanager, every="1s", **job):
        needs("prometheus")
        port, folder = free_port(), new_folder()

        def targets(*ports):
            return {"static_configs": [{"targets": [f"127.0.0.1:{each}" for each in ports]}]}

        config = {
            "global": {"scrape_interval": every, "evaluation_interval": every},
            "rule_files": [str(rules)],
            "alerting": {"alertmanagers": [targets(alertmanager.port)]},
            "scrape_configs": [{"job_name": "models", **targets(*ports), **job}],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command += [f"--web.listen-address=127.0.0.1:{port}", "--enable-feature=exemplar-storage"]
        super().__init__(command, port=port, health="/-/ready", folder=folder)

    def api(self, endpoint, **parameters):
        reply = self.request(f"/api/v1/{endpoint}?{urlencode(parameters)}")
        assert reply.status == 200, (parameters, reply.text)
        return reply.json()["data"]
