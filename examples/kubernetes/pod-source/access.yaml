apiVersion: v1
kind: ServiceAccount
metadata:
  name: model-sidecar
---
# A Role cannot name a Deployment's pods, so this covers every pod of the namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: model-sidecar
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: model-sidecar
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: model-sidecar}
subjects:
  - {kind: ServiceAccount, name: model-sidecar}
