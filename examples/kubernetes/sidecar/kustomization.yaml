# Adds the sidecar to every Deployment of the kustomization that lists this component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  # These two are for the Prometheus Operator. Without it, remove them.
  - pod-monitor.yaml
  - prometheus-rule.yaml
patches:
  - path: deployment.yaml
    target: {kind: Deployment}
