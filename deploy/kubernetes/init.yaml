# Makes the topics and the store, once. The other pods fail to join until it has.
apiVersion: batch/v1
kind: Job
metadata:
  name: solar-stream-init
spec:
  template:
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: init
          image: solar-stream-serving
          args:
            - init
            - --products=$(PRODUCTS)
            - --kafka=$(KAFKA)
            - --checkpoints=$(CHECKPOINTS)
            - --set=kafka.security=$(KAFKA_SECURITY)
          envFrom:
            - configMapRef: {name: solar-stream}
            - secretRef: {name: solar-stream}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
