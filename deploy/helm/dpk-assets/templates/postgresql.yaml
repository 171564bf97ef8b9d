{{- $self := list . "postgresql" }}
{{- $name := printf "%s-postgresql" (include "dpk.name" .) }}
{{- $database := .Values.postgresql }}
{{- if not $database.host }}
{{- if not $database.passwordSecret }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata: {{- include "dpk.metadata" $self | nindent 2 }}
  # The database's volume outlives the release, so its password must too.
  annotations: {helm.sh/resource-policy: keep}
data:
  postgresql-password: {{ dig "data" "postgresql-password" (randAlphaNum 32 | b64enc) $earlier | quote }}
---
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "dpk.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "dpk.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dpk.labels" $self | nindent 8 }}
    spec: {{- include "dpk.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: postgresql
          image: {{ quote $database.bundled.image }}
          {{- include "dpk.unprivileged" . | nindent 10 }}
          env:
            - {name: PGDATA, value: /var/lib/postgresql/pgdata}
            - {name: PGPORT, value: {{ quote $database.port }}}
            - {name: POSTGRES_DB, value: {{ quote $database.database }}}
            - {name: POSTGRES_USER, value: {{ quote $database.username }}}
            - name: POSTGRES_PASSWORD
              {{ include "dpk.password" . }}
          ports: [{containerPort: {{ $database.port }}}]
          volumeMounts: [{name: data, mountPath: /var/lib/postgresql}]
          resources: {{ toJson $database.bundled.resources }}
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --username, {{ quote $database.username }}]}
            timeoutSeconds: 5
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote $database.bundled.size }}}}
---
{{ include "dpk.service" (append $self $database.port) }}
{{- end }}
