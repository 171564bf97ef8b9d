{{- $self := list . "webserver" }}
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
    spec: {{- include "dpk.pod" . | nindent 6 }}
      serviceAccountName: {{ include "dpk.name" . }}-launcher
      volumes: [{name: dagster, configMap: {name: {{ include "dpk.name" . }}-dagster}}]
      containers:
        - name: webserver
          {{- include "dpk.container" . | nindent 10 }}
          args: [dagster-webserver, --host, 0.0.0.0, --port, "3000", --workspace, /etc/dagster/workspace.yaml]
          env: {{- include "dpk.dagsterEnv" . | nindent 12 }}
          ports: [{containerPort: 3000}]
          volumeMounts: [{name: dagster, mountPath: /etc/dagster}]
          resources: {{ toJson .Values.webserver.resources }}
          startupProbe: {httpGet: {path: /server_info, port: 3000}, periodSeconds: 5, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /server_info, port: 3000}, timeoutSeconds: 10}
          livenessProbe: {httpGet: {path: /server_info, port: 3000}, timeoutSeconds: 10, periodSeconds: 60}
---
{{ include "dpk.service" (append $self 3000) }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "dpk.metadata" $self | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}]
  {{- end }}
  rules:
    - host: {{ required "With ingress.enabled, set ingress.host." .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "dpk.name" $ }}-webserver, port: {number: 3000}}}
{{- end }}
{{- end }}
