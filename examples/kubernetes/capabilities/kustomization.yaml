# Adds stack dumps on any node, and the connection tap. List it after ../sidecar.
# Pod Security allows it only at the Privileged level.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
    target: {kind: Deployment}
