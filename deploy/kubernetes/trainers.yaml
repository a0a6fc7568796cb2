# Each pod trains its share of the chunks on one GPU. One of them at a time fits the ranker.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: solar-stream-trainer
spec:
  replicas: 2 # Change SHARES with it.
  podManagementPolicy: Parallel
  serviceName: solar-stream-trainer
  selector:
    matchLabels: &labels {app.kubernetes.io/name: solar-stream, app.kubernetes.io/component: trainer}
  template:
    metadata:
      labels: *labels
    spec:
      shareProcessNamespace: true # LMDB tells its readers apart by their process ids.
      terminationGracePeriodSeconds: 70 # For the last checkpoint.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      initContainers:
        - name: join
          image: solar-stream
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
        - name: trainer
          image: solar-stream
          command:
            - sh
            - -c
            - exec solar-stream worker trainer --standby --chunks "`expr $POD + 1`/$SHARES"
          env:
            - {name: SHARES, value: "2"}
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {nvidia.com/gpu: 1} # Without this line it trains on the CPU.
          envFrom: *environment
          securityContext: *confined
          volumeMounts: *mounts
        - name: ranker
          image: solar-stream
          args: [worker, ranker, --standby]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          envFrom: *environment
          securityContext: *confined
          volumeMounts: *mounts
        - name: builder
          image: solar-stream
          args: [worker, builder]
          envFrom: *environment
          securityContext: *confined
          volumeMounts: *mounts
        - name: indexer # The ranker and the builder read this pod's index.
          image: solar-stream
          args: [worker, indexer]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          envFrom: *environment
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: # It must be a block device or a local disk, as LMDB cannot use NFS.
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
