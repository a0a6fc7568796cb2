# docs/containers.md has the steps, and the two secrets that must exist first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [init.yaml, servers.yaml, trainers.yaml]
images:
  - {name: solar-stream, newName: registry.example/solar-stream, newTag: latest}
  - {name: solar-stream-serving, newName: registry.example/solar-stream, newTag: serving}
configMapGenerator:
  - name: solar-stream
    options: {disableNameSuffixHash: true}
    literals:
      - CHECKPOINTS=s3://shop/search
      - KAFKA=kafka:9092
      - KAFKA_SECURITY=SASL_SSL
      - PRODUCTS=100000
      - AWS_DEFAULT_REGION=us-east-1
