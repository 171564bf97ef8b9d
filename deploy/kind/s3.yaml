# SeaweedFS, as an S3 store for trials. Its data goes with its pod.
apiVersion: apps/v1
kind: Deployment
metadata: {name: s3}
spec:
  selector:
    matchLabels: {app: s3}
  template:
    metadata:
      labels: {app: s3}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: data, emptyDir: {}}]
      containers:
        - name: s3
          image: chrislusf/seaweedfs:4.18
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          command: [weed, server, -s3, -dir=/data, -ip=127.0.0.1, -ip.bind=0.0.0.0]
          args: [-master.telemetry=false, -master.volumeSizeLimitMB=256, -volume.max=100]
          workingDir: /data
          # It takes the AWS keys for its administrator's.
          envFrom: [{secretRef: {name: s3}}]
          volumeMounts: [{name: data, mountPath: /data}]
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          readinessProbe: {tcpSocket: {port: 8333}}
---
apiVersion: v1
kind: Service
metadata: {name: s3}
spec:
  selector: {app: s3}
  ports: [{port: 8333}]
