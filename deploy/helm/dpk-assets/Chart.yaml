apiVersion: v2
name: dpk-assets
description: Dagster with the dpk-assets code location, which builds LLM training data
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
