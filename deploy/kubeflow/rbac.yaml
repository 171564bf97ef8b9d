# Lets the tasks of `dpk kfp --ray-cluster` create and remove their RayCluster.
# Apply it in the namespace of the runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: dpk-rayclusters}
rules:
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [create, get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: dpk-rayclusters}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dpk-rayclusters}
subjects:
  - {kind: ServiceAccount, name: pipeline-runner} # Standalone Kubeflow Pipelines.
  - {kind: ServiceAccount, name: default-editor} # A profile of the whole Kubeflow platform.
