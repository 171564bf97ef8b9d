{{- $name := include "dpk.name" . }}
{{- $storage := .Values.storage }}
{{- $runtime := .Values.runtime }}
{{- $data := $storage.data | default (and $storage.volume.claim $storage.volume.mountPath) }}
{{- $volume := printf "%s/" (clean $storage.volume.mountPath) }}
{{- range list ($storage.input | default $data) ($storage.output | default $data) }}
  {{- if not . }}
    {{- fail "Say where the data is: set storage.data to s3://BUCKET/PREFIX, or set storage.volume.claim." }}
  {{- else if not (or (hasPrefix "s3://" .) (and $storage.volume.claim (hasPrefix $volume (printf "%s/" (clean .))))) }}
    {{- fail (printf "%s is neither on S3 nor on storage.volume, so no other pod would see it." .) }}
  {{- end }}
{{- end }}
{{- if ne (has $runtime.type (list "ray" "spark")) (not (empty $runtime.address)) }}
  {{- fail "The runtime types ray and spark need runtime.address, and the others take none." }}
{{- end }}
{{- $options := deepCopy .Values.recipes.options }}
{{- with regexFind `[\w.]*(hf_token|model_credential)":` (toJson $options) }}
  {{- fail (printf "The option %s is a credential. Put it in a Secret as HF_TOKEN, and name that in `secrets`." (trimSuffix `":` .)) }}
{{- end }}
{{- if and .Values.clamav.enabled .Values.clamav.step }}
  {{- $_ := set $options (printf "%s.host" .Values.clamav.step) (printf "%s-clamav.%s.svc" $name .Release.Namespace) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "dpk.metadata" (list . "settings") | nindent 2 }}
data:
  {{- if regexMatch `(?m)\.ya?ml$` (keys .Values.recipes.files | join "\n") }}
  DPK_RECIPE: /etc/dpk/recipes
  {{- else }}
  DPK_RECIPE: {{ join "," .Values.recipes.builtIn | required "Set recipes.builtIn or recipes.files." | quote }}
  {{- end }}
  DPK_OPTIONS: {{ toRawJson $options | toJson }}
  DPK_SHARD_SIZE: {{ quote .Values.recipes.shardSize }}
  DPK_DATA: {{ trimSuffix "/" $data | quote }}
  DPK_INPUT: {{ quote $storage.input }}
  DPK_OUTPUT: {{ quote $storage.output }}
  {{- if eq $runtime.type "kuberay" }}
  {{- /* The autoscaler adds pods only for workers that wait, so ask for as many as the largest cluster holds. */}}
  {{- $resources := .Values.kuberay.worker.resources }}
  {{- $cpu := dig "limits" "cpu" (dig "requests" "cpu" 1 $resources) $resources | toString }}
  {{- $cpus := divf (trimSuffix "m" $cpu) (hasSuffix "m" $cpu | ternary 1000 1) | ceil }}
  DPK_WORKERS: {{ $runtime.workers | default (mul .Values.kuberay.maxWorkers $cpus) | quote }}
  DPK_RUNTIME: ray
  DPK_ADDRESS: ray://{{ $name }}-ray-head-svc:10001
  {{- else }}
  DPK_WORKERS: {{ quote $runtime.workers }}
  DPK_RUNTIME: {{ $runtime.type }}
  DPK_ADDRESS: {{ quote $runtime.address }}
  {{- end }}
  {{- range $key, $value := .Values.env }}
  {{- if regexMatch "(SECRET_ACCESS_KEY|TOKEN|PASSWORD)$" $key }}
    {{- fail (printf "env.%s is a credential. Put it in a Secret, and name that in `secrets`." $key) }}
  {{- end }}
  {{ quote $key }}: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }}
  {{- end }}
{{- with .Values.recipes.files }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "dpk.metadata" (list $ "recipes") | nindent 2 }}
data: {{ toJson . }}
{{- end }}
