# The six services and NATS, with no model. The secrets come from deploy/secrets.sh.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: alphalode
resources:
  - namespace.yaml
  - nats.yaml
  - curator.yaml
  - workers.yaml
  - scaling.yaml
  - network.yaml
images:
  - {name: alphalode, newTag: 0.2.0}
configMapGenerator:
  - name: nats
    files: [nats.conf]
  - name: settings
    literals:
      - ALPHALODE_NATS_URL=nats://nats:4222
      - ALPHALODE_URL=https://curator:7443
      - ALPHALODE_CA=/etc/alphalode/authority/ca.crt
      - ALPHALODE_MONITOR=0.0.0.0:8080
      - ALPHALODE_MODELS={}
patches:
  - path: every-pod.yaml
    target: {kind: (Deployment|StatefulSet)}
  - path: every-service.yaml
    target: {kind: (Deployment|StatefulSet), labelSelector: "role in (curator, worker)"}
  - path: every-worker.yaml
    target: {kind: Deployment, labelSelector: role=worker}
