# Small enough for a laptop. s3.yaml is the store, and up.sh makes its Secret.
image: {pullPolicy: Never}
storage: {data: s3://dpk}
secrets: [s3]
env:
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
runs:
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: 2, memory: 4Gi}
