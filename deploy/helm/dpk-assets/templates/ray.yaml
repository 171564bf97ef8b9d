{{- if eq .Values.runtime.type "kuberay" }}
{{- $ray := .Values.kuberay }}
{{- if gt (int $ray.minWorkers) (int $ray.maxWorkers) }}
  {{- fail "kuberay.minWorkers is above kuberay.maxWorkers." }}
{{- end }}
apiVersion: ray.io/v1
kind: RayCluster
metadata: {{- include "dpk.metadata" (list . "ray") | nindent 2 }}
spec:
  # The operator puts a random token in a Secret of the cluster's name, for the head, the autoscaler and workers.
  # It does so only for a cluster that states its version.
  authOptions: {mode: token}
  rayVersion: 2.61.0
  # Otherwise the pods would go on with the old image, settings and word lists.
  upgradeStrategy: {type: Recreate}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: {{ int $ray.idleTimeoutSeconds }}
    {{- include "dpk.unprivileged" . | nindent 4 }}
  # The operator gives the head an account with the autoscaler's rights, so it takes no tasks.
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      metadata:
        labels: {{- include "dpk.labels" (list . "ray") | nindent 10 }}
        # Any change replaces all pods. One in the list of workers would also reset their number.
        annotations:
          checksum/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
      spec: {{- include "dpk.pod" . | nindent 8 }}
        containers:
          - name: ray
            {{- include "dpk.container" . | nindent 12 }}
            # gRPC's fork handlers crash some of the servers that the head starts for its clients.
            env: [{name: GRPC_ENABLE_FORK_SUPPORT, value: "0"}]
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: client, containerPort: 10001}
            resources: {{ toJson $ray.head.resources }}
  workerGroupSpecs:
    # `replicas` is the autoscaler's to set.
    - groupName: workers
      minReplicas: {{ int $ray.minWorkers }}
      maxReplicas: {{ int $ray.maxWorkers }}
      rayStartParams: {}
      template:
        metadata:
          labels: {{- include "dpk.labels" (list . "ray") | nindent 12 }}
        spec: {{- include "dpk.workerPod" . | nindent 10 }}
          containers:
            - name: ray
              {{- include "dpk.workerContainer" . | nindent 14 }}
              resources: {{ toJson $ray.worker.resources }}
{{- end }}
