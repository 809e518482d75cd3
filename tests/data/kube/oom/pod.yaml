apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: "2026-12-25T17:25:58Z"
  generation: 1
  labels:
    app: model
    model-sidecar: watched
  name: model-b
  namespace: models
  resourceVersion: "336"
  uid: b8163e34-4d16-4b9e-aa04-823e3741fc3a
spec:
  automountServiceAccountToken: false
  containers:
  - command:
    - python
    - -u
    - /app/model.py
    image: python:3.11.11-slim-bookworm
    imagePullPolicy: IfNotPresent
    livenessProbe:
      failureThreshold: 3
      httpGet:
        path: /health
        port: http
        scheme: HTTP
      periodSeconds: 5
      successThreshold: 1
      timeoutSeconds: 5
    name: server
    ports:
    - containerPort: 8000
      name: http
      protocol: TCP
    resources:
      limits:
        memory: 128Mi
      requests:
        cpu: 250m
        memory: 128Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      runAsGroup: 1234
      runAsNonRoot: true
      runAsUser: 1234
      seccompProfile:
        type: RuntimeDefault
    startupProbe:
      failureThreshold: 60
      httpGet:
        path: /health
        port: http
        scheme: HTTP
      periodSeconds: 3
      successThreshold: 1
      timeoutSeconds: 3
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /app
      name: model
  dnsPolicy: Default
  enableServiceLinks: true
  initContainers:
  - args:
    - watch
    - --supervise
    env:
    - name: SIDECAR_POD
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.name
    - name: SIDECAR_TOKEN
      value: lab
    image: registry.example.com/model-sidecar:0.1.0
    imagePullPolicy: IfNotPresent
    name: model-sidecar
    ports:
    - containerPort: 9911
      name: model-sidecar
      protocol: TCP
    resources:
      limits:
        memory: 256Mi
      requests:
        cpu: 20m
        memory: 96Mi
    restartPolicy: Always
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsGroup: 1234
      runAsNonRoot: true
      runAsUser: 1234
      seccompProfile:
        type: RuntimeDefault
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: model-sidecar-token
      readOnly: true
    - mountPath: /var/lib/sidecar
      name: model-sidecar-state
  nodeName: node
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: model-sidecar
  serviceAccountName: model-sidecar
  shareProcessNamespace: true
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: model-sidecar-token
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3600
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
  - emptyDir: {}
    name: model-sidecar-state
  - configMap:
      defaultMode: 420
      name: model-k6k94bfk75
    name: model
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T17:26:12Z"
    observedGeneration: 1
    status: "True"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T17:26:12Z"
    observedGeneration: 1
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T17:27:30Z"
    observedGeneration: 1
    status: "True"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T17:27:30Z"
    observedGeneration: 1
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-25T17:25:58Z"
    observedGeneration: 1
    status: "True"
    type: PodScheduled
  containerStatuses:
  - allocatedResources:
      cpu: 250m
      memory: 128Mi
    containerID: containerd://6295552e641659be265dde2f23f0859e167e1d1620202c38a7b63b180d8aff9a
    image: docker.io/library/python:3.11.11-slim-bookworm
    imageID: sha256:16a3c7c94483d3298e0716d73bc4b269c55347ed0dfe7df56072c4d351f2208a
    lastState:
      terminated:
        containerID: containerd://c7b2f1dac082e02fe2ca82c2fee8734f24fa668de5aa6cd2f74c33773e343b85
        exitCode: 137
        finishedAt: "2026-12-25T17:27:18Z"
        reason: OOMKilled
        startedAt: "2026-12-25T17:26:27Z"
    name: server
    ready: true
    resources:
      limits:
        memory: 128Mi
      requests:
        cpu: 250m
        memory: 128Mi
    restartCount: 1
    started: true
    state:
      running:
        startedAt: "2026-12-25T17:27:26Z"
    volumeMounts:
    - mountPath: /app
      name: model
  hostIP: 10.9.0.1
  hostIPs:
  - ip: 10.9.0.1
  initContainerStatuses:
  - allocatedResources:
      cpu: 20m
      memory: 96Mi
    containerID: containerd://a7fc36de68da3cace16b73c669fcbefef8bdf4111a7b866d445f9703a053f4cd
    image: registry.example.com/model-sidecar:0.1.0
    imageID: sha256:66c5d6cdbe581f2f0a70ba1b58266a6d302f00f040fd581444059c5b90f6abde
    lastState: {}
    name: model-sidecar
    ready: true
    resources:
      limits:
        memory: 256Mi
      requests:
        cpu: 20m
        memory: 96Mi
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-25T17:26:12Z"
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: model-sidecar-token
      readOnly: true
      recursiveReadOnly: Disabled
    - mountPath: /var/lib/sidecar
      name: model-sidecar-state
  observedGeneration: 1
  phase: Running
  podIP: 10.8.0.3
  podIPs:
  - ip: 10.8.0.3
  qosClass: Burstable
  startTime: "2026-12-25T17:25:58Z"
