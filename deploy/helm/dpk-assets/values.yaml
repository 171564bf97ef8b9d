# Built from deploy/Dockerfile. No registry publishes it: push it to your own.
image:
  repository: dpk-assets
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

recipes:
  builtIn: [code]
  # File name -> text, for a ConfigMap. Each YAML file is a recipe, and they replace `builtIn`.
  # Other files (a transform, a word list) lie beside them.
  files: {}
  # As `dpk run --set`, for every recipe: {fdedup.jaccard_similarity_threshold: 0.8}.
  options: {}
  shardSize: auto

storage:
  # s3://BUCKET/PREFIX. A recipe reads DATA/RECIPE/input and writes DATA/RECIPE/output.
  # With a volume, the default is its mountPath.
  data: ""
  # These replace the two folders. With several recipes, each gets a subfolder.
  input: ""
  output: ""
  volume:
    claim: "" # An existing ReadWriteMany PersistentVolumeClaim.
    mountPath: /data

# For the code location, run pods and Ray workers.
env: {} # Settings such as AWS_ENDPOINT_URL. Credentials go in `secrets`.
secrets: [] # Names of Secrets, whose keys become environment variables.
serviceAccountAnnotations: {} # For a cloud's workload identity.

runtime:
  # python: in the run pod. kuberay: on the RayCluster below. ray, spark: on the cluster at `address`.
  type: python
  address: ""
  workers: 0 # As `dpk run --workers`. 0 is one for each CPU; with kuberay, of the largest cluster.

# Needs the KubeRay operator, 1.6 or later.
kuberay:
  minWorkers: 1
  maxWorkers: 10
  idleTimeoutSeconds: 120
  # Ray sizes itself by a pod's limits.
  head:
    resources:
      requests: {cpu: 1, memory: 4Gi}
      limits: {memory: 4Gi}
  worker:
    resources:
      requests: {cpu: 4, memory: 8Gi}
      limits: {cpu: 4, memory: 8Gi}

runs:
  maxConcurrent: 4
  keepFinishedSeconds: 86400
  # The Python runtime starts a worker for each CPU of the limit.
  resources:
    requests: {cpu: 4, memory: 8Gi}
    limits: {cpu: 4, memory: 8Gi}

location:
  resources:
    requests: {cpu: 250m, memory: 1Gi}
daemon:
  resources:
    requests: {cpu: 250m, memory: 512Mi}
webserver:
  resources:
    requests: {cpu: 250m, memory: 512Mi}

# Dagster's run history.
postgresql:
  host: "" # Your own server. If empty, the chart starts one, for trials.
  port: 5432
  database: dagster
  username: dagster
  params: {} # Connection parameters, such as {sslmode: require}.
  # A Secret with the key postgresql-password. If empty, the chart makes one for its own server.
  passwordSecret: ""
  bundled:
    image: postgres:18
    size: 8Gi
    resources:
      requests: {cpu: 250m, memory: 512Mi}

clamav:
  enabled: false
  step: malware # The step whose `host` the chart sets. If a recipe lacks it, set "" and name the host there.
  image: clamav/clamav-debian:1.4_base # Unlike clamav/clamav, it is built for ARM too.
  resources:
    requests: {cpu: 1, memory: 3Gi}

# Dagster's UI has no login, and whoever reaches it can start pods. Put authentication in front of it.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

# Only this release's pods may reach the UI, the code location, PostgreSQL and Ray.
networkPolicy:
  enabled: true

# For every pod. On OpenShift, which assigns the ids, set runAsUser and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
