{{- $name := include "dpk.name" . }}
{{- $database := .Values.postgresql }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "dpk.metadata" (list . "dagster") | nindent 2 }}
data:
  workspace.yaml: |
    load_from:
      - grpc_server: {host: {{ $name }}-location, port: 4000, location_name: dpk_assets}
  dagster.yaml: |
    telemetry: {enabled: false}
    nux: {enabled: false}
    storage:
      postgres:
        postgres_db:
          # SQLAlchemy's default driver is psycopg 3, but dagster-postgres installs psycopg2.
          scheme: postgresql+psycopg2
          hostname: {{ $database.host | default (printf "%s-postgresql" $name) | quote }}
          port: {{ $database.port }}
          db_name: {{ quote $database.database }}
          username: {{ quote $database.username }}
          password: {env: DAGSTER_PG_PASSWORD}
          params: {{ toJson $database.params }}
    local_artifact_storage:
      module: dagster._core.storage.root
      class: LocalArtifactStorage
      config: {base_dir: /tmp/dagster}
    # A run's standard output is its pod's log.
    compute_logs:
      module: dagster._core.storage.noop_compute_log_manager
      class: NoOpComputeLogManager
    concurrency:
      runs: {max_concurrent_runs: {{ .Values.runs.maxConcurrent }}}
    # Fails a run whose pod has died or never started, so that the schedule takes up its work.
    run_monitoring: {enabled: true, start_timeout_seconds: 600, max_resume_run_attempts: 0}
    # The input sensor ticks every ten seconds.
    retention:
      sensor: {purge_after_days: {skipped: 1, failure: 30}}
    run_launcher:
      module: dagster_k8s
      class: K8sRunLauncher
      config:
        job_namespace: {{ quote .Release.Namespace }}
        job_image: {{ include "dpk.image" . | quote }}
        service_account_name: {{ $name }}-worker
        instance_config_map: {{ $name }}-dagster
        dagster_home: /etc/dagster
        postgres_password_secret: {{ include "dpk.passwordSecret" . | quote }}
        fail_pod_on_run_failure: true
        labels: {{- include "dpk.labels" (list . "run") | nindent 10 }}
        # Tags of a run may size and place its pod, but not choose its image, account or Secrets.
        only_allow_user_defined_k8s_config_fields:
          container_config: {resources: true}
          pod_spec_config: {node_selector: true, tolerations: true}
        run_k8s_config:
          job_spec_config:
            ttlSecondsAfterFinished: {{ int .Values.runs.keepFinishedSeconds }}
          pod_spec_config: {{- include "dpk.workerPod" . | nindent 12 }}
          container_config: {{- include "dpk.workerContainer" . | nindent 12 }}
            resources: {{ toJson .Values.runs.resources }}
            {{- if eq .Values.runtime.type "spark" }}
            # Executors call the driver back, and cannot resolve a pod's name.
            env:
              - {name: SPARK_LOCAL_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              - {name: SPARK_LOCAL_HOSTNAME, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- else if eq .Values.runtime.type "kuberay" }}
            env:
              - {name: RAY_AUTH_MODE, value: token}
              - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: {{ $name }}-ray, key: auth_token}}}
            {{- end }}
