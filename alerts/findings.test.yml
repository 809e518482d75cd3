# promtool test rules alerts/*.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: each kind fires in the minute that it is active, and is quiet while another is
    interval: 1m
    input_series:
      - series: sidecar_finding_active{instance="a:9911", kind="oom-kill", severity="critical", confidence="certain", worker="worker:1"}
        values: _x1 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="memory-growth", severity="warning", confidence="certain", worker="worker:1"}
        values: _x2 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="memory-pressure", severity="warning", confidence="certain"}
        values: _x3 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="shm-exhausted", severity="critical", confidence="certain"}
        values: _x4 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="cpu-above-quota", severity="warning", confidence="certain", worker="worker:1"}
        values: _x5 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="cpu-throttling", severity="warning", confidence="certain"}
        values: _x6 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="cpu-oversubscribed", severity="warning", confidence="certain", worker="worker:1"}
        values: _x7 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="idle-spin", severity="info", confidence="certain", worker="worker:1"}
        values: _x8 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="worker-crash", severity="critical", confidence="certain", worker="worker:1"}
        values: _x9 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="worker-timeout", severity="warning", confidence="certain", worker="worker:1"}
        values: _x10 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="worker-lost", severity="critical", confidence="certain", worker="worker:1"}
        values: _x11 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="model-load-failure", severity="critical", confidence="certain", worker="worker:1"}
        values: _x12 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="probe-kill", severity="critical", confidence="certain"}
        values: _x13 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="cancel-kills-worker", severity="critical", confidence="certain", worker="worker:1"}
        values: _x14 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="worker-hang", severity="critical", confidence="certain", worker="worker:1"}
        values: _x15 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="event-loop-blocked", severity="warning", confidence="certain", worker="worker:1"}
        values: _x16 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="overload", severity="warning", confidence="certain"}
        values: _x17 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="slowdown", severity="warning", confidence="suspected"}
        values: _x18 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="slow-start", severity="info", confidence="certain"}
        values: _x19 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="model-reload-stall", severity="warning", confidence="certain"}
        values: _x20 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="client-timeout", severity="warning", confidence="certain"}
        values: _x21 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="client-disconnect", severity="warning", confidence="certain"}
        values: _x22 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="load-shedding", severity="warning", confidence="certain"}
        values: _x23 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="request-timeout", severity="warning", confidence="certain"}
        values: _x24 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="handler-error", severity="warning", confidence="certain", worker="worker:1"}
        values: _x25 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="keepalive-race", severity="warning", confidence="certain"}
        values: _x26 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="keepalive-mid-request", severity="warning", confidence="certain"}
        values: _x27 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="connection-dropped", severity="warning", confidence="certain"}
        values: _x28 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="grpc-limit", severity="warning", confidence="certain"}
        values: _x29 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="shutdown-drops-requests", severity="warning", confidence="certain"}
        values: _x30 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="risky-setting", severity="warning", confidence="certain"}
        values: _x31 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="fd-exhausted", severity="warning", confidence="certain"}
        values: _x32 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="pid-limit", severity="warning", confidence="certain"}
        values: _x33 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="disk-full", severity="critical", confidence="certain"}
        values: _x34 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="gpu-oom", severity="critical", confidence="certain", worker="worker:1"}
        values: _x35 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="gpu-held", severity="warning", confidence="certain"}
        values: _x36 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="gpu-fault", severity="critical", confidence="certain"}
        values: _x37 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="gpu-unavailable", severity="critical", confidence="certain"}
        values: _x38 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="gpu-throttled", severity="warning", confidence="certain"}
        values: _x39 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="cpu-fallback", severity="warning", confidence="certain"}
        values: _x40 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="kv-cache-pressure", severity="warning", confidence="certain"}
        values: _x41 1 stale
    alert_rule_test:
      - alertname: SidecarOomKill
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: oom-kill, severity: critical, worker: "worker:1"}
            exp_annotations:
              summary: "oom-kill in worker:1 on a:9911: killed for want of memory."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#oom-kill
              page_url: http://a:9911/?kind=oom-kill&worker=worker%3A1
      - {alertname: SidecarOomKill, eval_time: 2m}
      - alertname: SidecarMemoryGrowth
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: memory-growth, severity: warning, worker: "worker:1"}
            exp_annotations:
              summary: "memory-growth in worker:1 on a:9911: memory is growing towards the limit."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#memory-growth
              page_url: http://a:9911/?kind=memory-growth&worker=worker%3A1
      - {alertname: SidecarMemoryGrowth, eval_time: 1m}
      - alertname: SidecarMemoryPressure
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: memory-pressure, severity: warning}
            exp_annotations:
              summary: "memory-pressure in the server on a:9911: slowed by reclaim or swap."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#memory-pressure
              page_url: http://a:9911/?kind=memory-pressure
      - {alertname: SidecarMemoryPressure, eval_time: 2m}
      - alertname: SidecarShmExhausted
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: shm-exhausted, severity: critical}
            exp_annotations:
              summary: "shm-exhausted in the server on a:9911: shared memory is running out."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#shm-exhausted
              page_url: http://a:9911/?kind=shm-exhausted
      - {alertname: SidecarShmExhausted, eval_time: 3m}
      - alertname: SidecarCpuAboveQuota
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: cpu-above-quota, severity: warning, worker: "worker:1"}
            exp_annotations:
              summary: "cpu-above-quota in worker:1 on a:9911: uses more CPU than was declared."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#cpu-above-quota
              page_url: http://a:9911/?kind=cpu-above-quota&worker=worker%3A1
      - {alertname: SidecarCpuAboveQuota, eval_time: 4m}
      - alertname: SidecarCpuThrottling
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: cpu-throttling, severity: warning}
            exp_annotations:
              summary: "cpu-throttling in the server on a:9911: throttled by the CPU limit."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#cpu-throttling
              page_url: http://a:9911/?kind=cpu-throttling
      - {alertname: SidecarCpuThrottling, eval_time: 5m}
      - alertname: SidecarCpuOversubscribed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: cpu-oversubscribed, severity: warning, worker: "worker:1"}
            exp_annotations:
              summary: "cpu-oversubscribed in worker:1 on a:9911: far more compute threads than cores."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#cpu-oversubscribed
              page_url: http://a:9911/?kind=cpu-oversubscribed&worker=worker%3A1
      - {alertname: SidecarCpuOversubscribed, eval_time: 6m}
      - alertname: SidecarIdleSpin
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: idle-spin, severity: info, worker: "worker:1"}
            exp_annotations:
              summary: "idle-spin in worker:1 on a:9911: burns a core with nothing to do."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#idle-spin
              page_url: http://a:9911/?kind=idle-spin&worker=worker%3A1
      - {alertname: SidecarIdleSpin, eval_time: 7m}
      - alertname: SidecarWorkerCrash
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: worker-crash, severity: critical, worker: "worker:1"}
            exp_annotations:
              summary: "worker-crash in worker:1 on a:9911: crashed."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#worker-crash
              page_url: http://a:9911/?kind=worker-crash&worker=worker%3A1
      - {alertname: SidecarWorkerCrash, eval_time: 8m}
      - alertname: SidecarWorkerTimeout
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: worker-timeout, severity: warning, worker: "worker:1"}
            exp_annotations:
              summary: "worker-timeout in worker:1 on a:9911: killed by its supervisor for taking too long."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#worker-timeout
              page_url: http://a:9911/?kind=worker-timeout&worker=worker%3A1
      - {alertname: SidecarWorkerTimeout, eval_time: 9m}
      - alertname: SidecarWorkerLost
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: worker-lost, severity: critical, worker: "worker:1"}
            exp_annotations:
              summary: "worker-lost in worker:1 on a:9911: gone and not replaced."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#worker-lost
              page_url: http://a:9911/?kind=worker-lost&worker=worker%3A1
      - {alertname: SidecarWorkerLost, eval_time: 10m}
      - alertname: SidecarModelLoadFailure
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: model-load-failure, severity: critical, worker: "worker:1"}
            exp_annotations:
              summary: "model-load-failure in worker:1 on a:9911: the model does not load."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#model-load-failure
              page_url: http://a:9911/?kind=model-load-failure&worker=worker%3A1
      - {alertname: SidecarModelLoadFailure, eval_time: 11m}
      - alertname: SidecarProbeKill
        eval_time: 13m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: probe-kill, severity: critical}
            exp_annotations:
              summary: "probe-kill in the server on a:9911: killed after a failed health probe."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#probe-kill
              page_url: http://a:9911/?kind=probe-kill
      - {alertname: SidecarProbeKill, eval_time: 12m}
      - alertname: SidecarCancelKillsWorker
        eval_time: 14m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: cancel-kills-worker, severity: critical, worker: "worker:1"}
            exp_annotations:
              summary: "cancel-kills-worker in worker:1 on a:9911: a cancelled call cost a worker."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#cancel-kills-worker
              page_url: http://a:9911/?kind=cancel-kills-worker&worker=worker%3A1
      - {alertname: SidecarCancelKillsWorker, eval_time: 13m}
      - alertname: SidecarWorkerHang
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: worker-hang, severity: critical, worker: "worker:1"}
            exp_annotations:
              summary: "worker-hang in worker:1 on a:9911: hung with requests waiting."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#worker-hang
              page_url: http://a:9911/?kind=worker-hang&worker=worker%3A1
      - {alertname: SidecarWorkerHang, eval_time: 14m}
      - alertname: SidecarEventLoopBlocked
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: event-loop-blocked, severity: warning, worker: "worker:1"}
            exp_annotations:
              summary: "event-loop-blocked in worker:1 on a:9911: the event loop is blocked."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#event-loop-blocked
              page_url: http://a:9911/?kind=event-loop-blocked&worker=worker%3A1
      - {alertname: SidecarEventLoopBlocked, eval_time: 15m}
      - alertname: SidecarOverload
        eval_time: 17m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: overload, severity: warning}
            exp_annotations:
              summary: "overload in the server on a:9911: requests arrive faster than they finish."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#overload
              page_url: http://a:9911/?kind=overload
      - {alertname: SidecarOverload, eval_time: 16m}
      - alertname: SidecarSlowdown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: slowdown, severity: warning}
            exp_annotations:
              summary: "Suspected slowdown in the server on a:9911: much slower than its own baseline."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#slowdown
              page_url: http://a:9911/?kind=slowdown
      - {alertname: SidecarSlowdown, eval_time: 17m}
      - alertname: SidecarSlowStart
        eval_time: 19m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: slow-start, severity: info}
            exp_annotations:
              summary: "slow-start in the server on a:9911: slow to start."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#slow-start
              page_url: http://a:9911/?kind=slow-start
      - {alertname: SidecarSlowStart, eval_time: 18m}
      - alertname: SidecarModelReloadStall
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: model-reload-stall, severity: warning}
            exp_annotations:
              summary: "model-reload-stall in the server on a:9911: requests wait while a model is loaded again."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#model-reload-stall
              page_url: http://a:9911/?kind=model-reload-stall
      - {alertname: SidecarModelReloadStall, eval_time: 19m}
      - alertname: SidecarClientTimeout
        eval_time: 21m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: client-timeout, severity: warning}
            exp_annotations:
              summary: "client-timeout in the server on a:9911: callers time out before the reply."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#client-timeout
              page_url: http://a:9911/?kind=client-timeout
      - {alertname: SidecarClientTimeout, eval_time: 20m}
      - alertname: SidecarClientDisconnect
        eval_time: 22m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: client-disconnect, severity: warning}
            exp_annotations:
              summary: "client-disconnect in the server on a:9911: callers leave before the reply."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#client-disconnect
              page_url: http://a:9911/?kind=client-disconnect
      - {alertname: SidecarClientDisconnect, eval_time: 21m}
      - alertname: SidecarLoadShedding
        eval_time: 23m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: load-shedding, severity: warning}
            exp_annotations:
              summary: "load-shedding in the server on a:9911: refuses requests as too busy."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#load-shedding
              page_url: http://a:9911/?kind=load-shedding
      - {alertname: SidecarLoadShedding, eval_time: 22m}
      - alertname: SidecarRequestTimeout
        eval_time: 24m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: request-timeout, severity: warning}
            exp_annotations:
              summary: "request-timeout in the server on a:9911: requests pass the time limit of the server."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#request-timeout
              page_url: http://a:9911/?kind=request-timeout
      - {alertname: SidecarRequestTimeout, eval_time: 23m}
      - alertname: SidecarHandlerError
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: handler-error, severity: warning, worker: "worker:1"}
            exp_annotations:
              summary: "handler-error in worker:1 on a:9911: the handler raises errors."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#handler-error
              page_url: http://a:9911/?kind=handler-error&worker=worker%3A1
      - {alertname: SidecarHandlerError, eval_time: 24m}
      - alertname: SidecarKeepaliveRace
        eval_time: 26m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: keepalive-race, severity: warning}
            exp_annotations:
              summary: "keepalive-race in the server on a:9911: idle connections close as callers reuse them."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#keepalive-race
              page_url: http://a:9911/?kind=keepalive-race
      - {alertname: SidecarKeepaliveRace, eval_time: 25m}
      - alertname: SidecarKeepaliveMidRequest
        eval_time: 27m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: keepalive-mid-request, severity: warning}
            exp_annotations:
              summary: "keepalive-mid-request in the server on a:9911: the keep-alive timer cuts open requests."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#keepalive-mid-request
              page_url: http://a:9911/?kind=keepalive-mid-request
      - {alertname: SidecarKeepaliveMidRequest, eval_time: 26m}
      - alertname: SidecarConnectionDropped
        eval_time: 28m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: connection-dropped, severity: warning}
            exp_annotations:
              summary: "connection-dropped in the server on a:9911: connections drop with requests open."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#connection-dropped
              page_url: http://a:9911/?kind=connection-dropped
      - {alertname: SidecarConnectionDropped, eval_time: 27m}
      - alertname: SidecarGrpcLimit
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: grpc-limit, severity: warning}
            exp_annotations:
              summary: "grpc-limit in the server on a:9911: calls break a gRPC limit."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#grpc-limit
              page_url: http://a:9911/?kind=grpc-limit
      - {alertname: SidecarGrpcLimit, eval_time: 28m}
      - alertname: SidecarShutdownDropsRequests
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: shutdown-drops-requests, severity: warning}
            exp_annotations:
              summary: "shutdown-drops-requests in the server on a:9911: a planned stop cut requests."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#shutdown-drops-requests
              page_url: http://a:9911/?kind=shutdown-drops-requests
      - {alertname: SidecarShutdownDropsRequests, eval_time: 29m}
      - alertname: SidecarRiskySetting
        eval_time: 31m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: risky-setting, severity: warning}
            exp_annotations:
              summary: "risky-setting in the server on a:9911: a setting invites failure."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#risky-setting
              page_url: http://a:9911/?kind=risky-setting
      - {alertname: SidecarRiskySetting, eval_time: 30m}
      - alertname: SidecarFdExhausted
        eval_time: 32m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: fd-exhausted, severity: warning}
            exp_annotations:
              summary: "fd-exhausted in the server on a:9911: file descriptors are running out."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#fd-exhausted
              page_url: http://a:9911/?kind=fd-exhausted
      - {alertname: SidecarFdExhausted, eval_time: 31m}
      - alertname: SidecarPidLimit
        eval_time: 33m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: pid-limit, severity: warning}
            exp_annotations:
              summary: "pid-limit in the server on a:9911: processes and threads are at their limit."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#pid-limit
              page_url: http://a:9911/?kind=pid-limit
      - {alertname: SidecarPidLimit, eval_time: 32m}
      - alertname: SidecarDiskFull
        eval_time: 34m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: disk-full, severity: critical}
            exp_annotations:
              summary: "disk-full in the server on a:9911: the disk is filling up."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#disk-full
              page_url: http://a:9911/?kind=disk-full
      - {alertname: SidecarDiskFull, eval_time: 33m}
      - alertname: SidecarGpuOom
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: gpu-oom, severity: critical, worker: "worker:1"}
            exp_annotations:
              summary: "gpu-oom in worker:1 on a:9911: out of GPU memory."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#gpu-oom
              page_url: http://a:9911/?kind=gpu-oom&worker=worker%3A1
      - {alertname: SidecarGpuOom, eval_time: 34m}
      - alertname: SidecarGpuHeld
        eval_time: 36m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: gpu-held, severity: warning}
            exp_annotations:
              summary: "gpu-held in the server on a:9911: another process holds the GPU memory."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#gpu-held
              page_url: http://a:9911/?kind=gpu-held
      - {alertname: SidecarGpuHeld, eval_time: 35m}
      - alertname: SidecarGpuFault
        eval_time: 37m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: gpu-fault, severity: critical}
            exp_annotations:
              summary: "gpu-fault in the server on a:9911: the GPU reports a fault."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#gpu-fault
              page_url: http://a:9911/?kind=gpu-fault
      - {alertname: SidecarGpuFault, eval_time: 36m}
      - alertname: SidecarGpuUnavailable
        eval_time: 38m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: gpu-unavailable, severity: critical}
            exp_annotations:
              summary: "gpu-unavailable in the server on a:9911: cannot use the GPU."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#gpu-unavailable
              page_url: http://a:9911/?kind=gpu-unavailable
      - {alertname: SidecarGpuUnavailable, eval_time: 37m}
      - alertname: SidecarGpuThrottled
        eval_time: 39m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: gpu-throttled, severity: warning}
            exp_annotations:
              summary: "gpu-throttled in the server on a:9911: the GPU is throttled."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#gpu-throttled
              page_url: http://a:9911/?kind=gpu-throttled
      - {alertname: SidecarGpuThrottled, eval_time: 38m}
      - alertname: SidecarCpuFallback
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: cpu-fallback, severity: warning}
            exp_annotations:
              summary: "cpu-fallback in the server on a:9911: the model runs on the CPU, not the GPU."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#cpu-fallback
              page_url: http://a:9911/?kind=cpu-fallback
      - {alertname: SidecarCpuFallback, eval_time: 39m}
      - alertname: SidecarKvCachePressure
        eval_time: 41m
        exp_alerts:
          - exp_labels: {instance: "a:9911", kind: kv-cache-pressure, severity: warning}
            exp_annotations:
              summary: "kv-cache-pressure in the server on a:9911: the KV cache is full."
              description: The page has the evidence and the fix.
              runbook_url: docs/runbook.md#kv-cache-pressure
              page_url: http://a:9911/?kind=kv-cache-pressure
      - {alertname: SidecarKvCachePressure, eval_time: 40m}

  - name: a finding that becomes certain stays one alert, and ends with the finding
    interval: 1m
    input_series:
      - series: sidecar_finding_active{instance="a:9911", kind="oom-kill", severity="critical", confidence="suspected"}
        values: 1 stale
      - series: sidecar_finding_active{instance="a:9911", kind="oom-kill", severity="critical", confidence="certain"}
        values: _ 1 stale
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="SidecarOomKill"}[10m])
        eval_time: 5m
        exp_samples:
          - labels: '{alertname="SidecarOomKill", alertstate="firing", instance="a:9911", kind="oom-kill", severity="critical"}'
            value: 2
