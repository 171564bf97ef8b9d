{{/* The prefix of every name. KubeRay allows a cluster 53 characters, and a StatefulSet has 52. */}}
{{- define "dpk.name" -}}
{{- if gt (len .Release.Name) 40 }}{{ fail "The release's name may have at most 40 characters." }}{{ end -}}
{{ .Release.Name }}
{{- end }}

{{- define "dpk.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* These two take (list $ COMPONENT). */}}
{{- define "dpk.labels" -}}
app.kubernetes.io/part-of: dpk-assets
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "dpk.metadata" -}}
name: {{ include "dpk.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "dpk.labels" . | nindent 2 }}
{{- end }}

{{/* What every pod has. */}}
{{- define "dpk.pod" -}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "dpk.unprivileged" -}}
securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end }}

{{/* What every container of our image has. */}}
{{- define "dpk.container" -}}
image: {{ include "dpk.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "dpk.unprivileged" . }}
{{- end }}

{{/* A pod that runs recipes. It reaches the data, and not the Kubernetes API. */}}
{{- define "dpk.workerPod" -}}
{{ include "dpk.pod" . }}
serviceAccountName: {{ include "dpk.name" . }}-worker
automountServiceAccountToken: false
volumes:
  - {name: dagster, configMap: {name: {{ include "dpk.name" . }}-dagster}}
  {{- if .Values.recipes.files }}
  - {name: recipes, configMap: {name: {{ include "dpk.name" . }}-recipes}}
  {{- end }}
  {{- with .Values.storage.volume.claim }}
  - {name: data, persistentVolumeClaim: {claimName: {{ quote . }}}}
  {{- end }}
{{- end }}

{{- define "dpk.workerContainer" -}}
{{ include "dpk.container" . }}
envFrom:
  - configMapRef: {name: {{ include "dpk.name" . }}-settings}
  {{- range .Values.secrets }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
volumeMounts:
  - {name: dagster, mountPath: /etc/dagster}
  {{- /* One by one: a mounted folder's real path differs in each pod, and paths are in fingerprints. */}}
  {{- range $file, $_ := .Values.recipes.files }}
  - {name: recipes, mountPath: "/etc/dpk/recipes/{{ $file }}", subPath: {{ quote $file }}}
  {{- end }}
  {{- if .Values.storage.volume.claim }}
  - {name: data, mountPath: {{ quote .Values.storage.volume.mountPath }}}
  {{- end }}
{{- end }}

{{- define "dpk.passwordSecret" -}}
{{- if .Values.postgresql.host -}}
{{ required "With postgresql.host, set postgresql.passwordSecret." .Values.postgresql.passwordSecret }}
{{- else -}}
{{ .Values.postgresql.passwordSecret | default (printf "%s-postgresql" (include "dpk.name" .)) }}
{{- end }}
{{- end }}

{{- define "dpk.password" -}}
valueFrom: {secretKeyRef: {name: {{ include "dpk.passwordSecret" . | quote }}, key: postgresql-password}}
{{- end }}

{{- define "dpk.dagsterEnv" -}}
- {name: DAGSTER_HOME, value: /etc/dagster}
- name: DAGSTER_PG_PASSWORD
  {{ include "dpk.password" . }}
{{- end }}

{{/* Restarts a pod when one of the ConfigMaps changes. */}}
{{- define "dpk.checksums" -}}
{{- range list "instance" "settings" }}
checksum/{{ . }}: {{ include (printf "%s/%s.yaml" $.Template.BasePath .) $ | sha256sum }}
{{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT PORT). */}}
{{- define "dpk.service" -}}
apiVersion: v1
kind: Service
metadata: {{- include "dpk.metadata" (initial .) | nindent 2 }}
spec:
  selector: {{- include "dpk.labels" (initial .) | nindent 4 }}
  ports: [{port: {{ last . }}}]
{{- end }}
