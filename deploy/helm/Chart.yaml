apiVersion: v2
name: fermata
description: A durable orchestration cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
