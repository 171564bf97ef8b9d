#!/usr/bin/env bash
# Starts a Kind cluster with the chart, an S3 store and demo data. Arguments go to `helm upgrade`.
# Run it again to rebuild the image and apply changes.
set -euo pipefail
cd "$(dirname "$0")/../.."

for program in docker kind kubectl helm; do
  command -v "$program" > /dev/null || { echo "Install $program first." >&2; exit 2; }
done

# The context is always named, so that no other cluster is touched.
kube() { kubectl --context kind-dpk-assets "$@"; }

kind get clusters | grep -x dpk-assets > /dev/null || kind create cluster --name dpk-assets --wait 2m

# A new tag for each new image is what makes Kubernetes replace the pods.
image=$(docker build --quiet --file deploy/Dockerfile --build-arg "EXTRAS=${EXTRAS:-k8s,s3}" .)
tag=kind-${image: -12}
docker tag "$image" "dpk-assets:$tag"
kind load docker-image "dpk-assets:$tag" --name dpk-assets

kube get secret s3 > /dev/null 2>&1 || kube create secret generic s3 \
  --from-literal AWS_ACCESS_KEY_ID=dpk \
  --from-literal "AWS_SECRET_ACCESS_KEY=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
kube apply --filename deploy/kind/s3.yaml
kube rollout status deployment/s3 --timeout 5m

helm upgrade --install dpk deploy/helm/dpk-assets --kube-context kind-dpk-assets \
  --values deploy/kind/values.yaml --set "image.tag=$tag" --wait --timeout 10m "$@"

kube exec --stdin deployment/dpk-location -- python - /tmp/demo < examples/zip_installed_packages.py
kube exec --stdin deployment/dpk-location -- python - /tmp/demo < deploy/kind/upload.py

echo "The sensor starts a run within a minute. To watch it at http://127.0.0.1:3000:"
echo "  kubectl --context kind-dpk-assets port-forward service/dpk-webserver 3000"
