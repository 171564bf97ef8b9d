#!/usr/bin/env bash
# Deletes the cluster that up.sh made, and all the data in it.
set -euo pipefail
kind delete cluster --name dpk-assets
