local g = import 'grafana.libsonnet';

local rate(series, by) = 'sum by (%s) (rate(%s[$__rate_interval]))' % [by, series];
local latency(quantile, by) = 'histogram_quantile(%s, %s)' % [quantile, rate('sidecar_request_duration_seconds_bucket{$sel}', by)];

function(config)
  g.dashboard(config, 'traffic', 'How requests end and how long they take, as seen on the wire.', [
    g.plot('Outcomes', 'Each request ends as exactly one of these, whatever the access log says.', 'reqps', [
      g.query(rate('sidecar_requests_total{$sel}', 'outcome'), '{{outcome}}'),
    ]) + g.stacked,
    g.plot('Statuses', 'Of the requests that were answered. For gRPC, 0 is success.', 'reqps', [
      g.query(rate('sidecar_requests_total{$sel, outcome="answered"}', 'protocol, status'), '{{protocol}} {{status}}'),
    ]) + g.stacked,

    g.row('Abandoned calls'),
    g.plot('Abandoned', "Callers who gave up, and why. Each is a span in the caller's trace.", 'reqps', [
      g.query(rate('sidecar_requests_abandoned_total{$sel}', 'protocol, reason'), '{{protocol}} {{reason}}'),
    ], width=8) + g.stacked,
    g.plot('Unanswered, by route', 'Requests that the caller abandoned or the server cut.', 'reqps', [
      g.query(rate('sidecar_requests_total{$sel, outcome!~"answered|unknown"}', 'route'), '{{route}}'),
    ], width=8),
    g.plot('Wasted work', 'Seconds spent, in each second, on callers who had already left.', 's', [
      g.query('sum(rate(sidecar_wasted_work_seconds_total{$sel}[$__rate_interval]))', 'wasted'),
    ], width=8),

    g.row('Latency and waiting'),
    g.plot('Latency', "Of answered requests. Each dot is one request, and leads to the caller's trace.", 's', [
      g.query(latency('0.5', 'le'), 'median'),
      g.query(latency('0.99', 'le'), '99th percentile'),
    ]) + g.exemplars,
    g.plot('Latency by route', 'The 95th percentile of each route.', 's', [
      g.query(latency('0.95', 'le, route'), '{{route}}'),
    ]),
    g.plot('Waiting', 'Requests that are open, and connections that the server has yet to accept.', 'short', [
      g.query('sum(sidecar_requests_in_flight{$sel})', 'open requests'),
      g.query('sum(sidecar_accept_queue_connections{$sel})', 'accept queue'),
    ]),
    g.plot('Tap coverage', 'The lowest share of connections that a tap follows. Below 100% the counts above are a sample.', 'percentunit', [
      g.query('min(sidecar_tap_coverage_ratio{$sel})', 'followed'),
    ]),
  ])
