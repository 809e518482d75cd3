apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      # A pod has one account. If yours needs its own, name that here and in the RoleBinding.
      serviceAccountName: model-sidecar
      automountServiceAccountToken: false # the token is mounted below, in the sidecar alone
      initContainers:
        - name: model-sidecar
          env:
            - name: SIDECAR_POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          volumeMounts:
            - name: model-sidecar-token
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
      volumes:
        - name: model-sidecar-token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3600}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
