apiVersion: apps/v1
kind: Deployment
metadata:
  name: model
spec:
  selector:
    matchLabels: {app: model}
  template:
    metadata:
      labels: {app: model}
    spec:
      containers:
        - name: server
          image: python:3.11.11-slim-bookworm
          command: [python, -u, /app/model.py]
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: 250m}
            limits: {memory: 128Mi}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          securityContext:
            runAsUser: 1234
            runAsGroup: 1234
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: model, mountPath: /app}
      volumes:
        - name: model
          configMap: {name: model}
