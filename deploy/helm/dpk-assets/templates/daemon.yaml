{{- $self := list . "daemon" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "dpk.metadata" $self | nindent 2 }}
spec:
  # Two daemons would launch each run twice.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "dpk.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dpk.labels" $self | nindent 8 }}
      annotations: {{- include "dpk.checksums" . | trim | nindent 8 }}
    spec: {{- include "dpk.pod" . | nindent 6 }}
      serviceAccountName: {{ include "dpk.name" . }}-launcher
      volumes: [{name: dagster, configMap: {name: {{ include "dpk.name" . }}-dagster}}]
      containers:
        - name: daemon
          {{- include "dpk.container" . | nindent 10 }}
          args: [dagster-daemon, run, --workspace, /etc/dagster/workspace.yaml]
          env: {{- include "dpk.dagsterEnv" . | nindent 12 }}
            # A tick lists the whole input, which may take longer than the default minute.
            - {name: DAGSTER_GRPC_TIMEOUT_SECONDS, value: "600"}
          volumeMounts: [{name: dagster, mountPath: /etc/dagster}]
          resources: {{ toJson .Values.daemon.resources }}
          livenessProbe:
            exec: {command: [dagster-daemon, liveness-check]}
            initialDelaySeconds: 120
            periodSeconds: 120
            timeoutSeconds: 60
