{{- $self := list . "location" }}
# Its sensors and schedule write the catalog, so it has the storage and credentials of a run.
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "dpk.metadata" $self | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "dpk.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dpk.labels" $self | nindent 8 }}
      annotations: {{- include "dpk.checksums" . | trim | nindent 8 }}
    spec: {{- include "dpk.workerPod" . | nindent 6 }}
      containers:
        - name: location
          {{- include "dpk.workerContainer" . | nindent 10 }}
          args:
            [dagster, api, grpc, --host, 0.0.0.0, --port, "4000", --module-name, dpk_assets.location, --attribute, defs]
          env: {{- include "dpk.dagsterEnv" . | nindent 12 }}
          ports: [{containerPort: 4000}]
          resources: {{ toJson .Values.location.resources }}
          startupProbe: {grpc: {port: 4000, service: DagsterApi}, periodSeconds: 5, failureThreshold: 60}
          readinessProbe: {grpc: {port: 4000, service: DagsterApi}, timeoutSeconds: 10}
          livenessProbe: {grpc: {port: 4000, service: DagsterApi}, timeoutSeconds: 10, periodSeconds: 60}
---
{{ include "dpk.service" (append $self 4000) }}
