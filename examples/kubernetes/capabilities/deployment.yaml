apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: model-sidecar
          securityContext:
            # An added capability does nothing for a user other than root, so set no other.
            runAsUser: 0
            runAsGroup: 0
            runAsNonRoot: false
            capabilities:
              drop: null # the runtime's defaults let root read another user's /proc
              add: [SYS_PTRACE, NET_RAW]
