(import 'config.libsonnet') +
(import 'alerts/rules.libsonnet') +
(import 'alerts/alertmanager.libsonnet') +
{
  grafanaDashboards+:: {
    'fleet.json': (import 'dashboards/fleet.libsonnet')($._config),
    'replica.json': (import 'dashboards/replica.libsonnet')($._config),
    'traffic.json': (import 'dashboards/traffic.libsonnet')($._config),
  },
}
