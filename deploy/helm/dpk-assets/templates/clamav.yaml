{{- if .Values.clamav.enabled }}
{{- $self := list . "clamav" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "dpk.metadata" $self | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "dpk.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dpk.labels" $self | nindent 8 }}
    spec: {{- include "dpk.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      volumes:
        - {name: signatures, emptyDir: {}}
        - {name: log, emptyDir: {}}
        - {name: run, emptyDir: {}}
      containers:
        - name: clamav
          image: {{ quote .Values.clamav.image }}
          {{- include "dpk.unprivileged" . | nindent 10 }}
          command: [/init-unprivileged]
          ports: [{containerPort: 3310}]
          volumeMounts:
            - {name: signatures, mountPath: /var/lib/clamav}
            - {name: log, mountPath: /var/log/clamav}
            - {name: run, mountPath: /run/clamav}
          resources: {{ toJson .Values.clamav.resources }}
          # It downloads its signatures before it listens.
          startupProbe: {tcpSocket: {port: 3310}, failureThreshold: 90}
          readinessProbe: {tcpSocket: {port: 3310}}
          livenessProbe: {tcpSocket: {port: 3310}, periodSeconds: 60}
---
{{ include "dpk.service" (append $self 3310) }}
{{- end }}
