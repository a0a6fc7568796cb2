# Each pod keeps its own index, and answers any call.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: solar-stream-server
spec:
  replicas: 2
  serviceName: solar-stream
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels {app.kubernetes.io/name: solar-stream, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: *labels
    spec:
      shareProcessNamespace: true # LMDB tells its readers apart by their process ids.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: join
          image: solar-stream-serving
          command: [sh, -c, 'test -e /data/store/config.json || solar-stream join "$CHECKPOINTS"']
          envFrom: &environment
            - configMapRef: {name: solar-stream}
            - secretRef: {name: solar-stream}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: server
          image: solar-stream-serving
          args:
            - serve
            - --listen=0.0.0.0:50051
            - --http=0.0.0.0:8080
            - --metrics=0.0.0.0:9090
            - --keys=/keys/keys.txt
            - --processes=2
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe: # On a processor unlike the builder's, it compiles the kernels.
            httpGet: {path: /health/live, port: http}
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            grpc: {port: 50051}
            timeoutSeconds: 5
          lifecycle:
            preStop: # So that calls stop coming before the server stops taking them.
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "2", memory: 2Gi}
          envFrom: *environment
          securityContext: *confined
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: keys, mountPath: /keys, readOnly: true}
        - name: indexer
          image: solar-stream-serving
          args: [worker, indexer]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          envFrom: *environment
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: keys, secret: {secretName: solar-stream-keys}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: # It must be a block device or a local disk, as LMDB cannot use NFS.
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: solar-stream
spec:
  selector: {app.kubernetes.io/name: solar-stream, app.kubernetes.io/component: server}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: solar-stream-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: solar-stream, app.kubernetes.io/component: server}
