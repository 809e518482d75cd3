"""`sidecar mixin`."""

from pathlib import Path

import click

from sidecar.config import Problem


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--selector", metavar="MATCHERS", help="Picks the sidecars, as in 'job=\"models\"'.")
@click.option(
    "--set",
    "assignments",
    metavar="NAME=VALUE",
    multiple=True,
    help="Changes a setting, as in downFor=10m or findingFor.overload=5m. Repeatable.",
)
@click.option(
    "--prometheus-rule",
    "resource",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the alerts there, as a PrometheusRule for Kubernetes.",
)
def mixin(
    folder: Path, selector: str | None, assignments: tuple[str, ...], resource: Path | None
) -> None:
    """Write Grafana dashboards and Prometheus alert rules."""
    from sidecar.export.mixin import build, prometheus_rule

    files = build([*assignments, *([] if selector is None else [f"selector={selector}"])])
    texts = {folder / name: text for name, text in files.items()}
    if resource:
        texts[resource] = prometheus_rule(files["alerts/rules.yml"])
    for path, text in texts.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise Problem(f"cannot write {path} ({error.strerror}): give another folder") from None
        click.echo(path)
