# One search on the four GPUs of a pod. A replacement pod resumes it.
#   kubectl apply -f job.yaml
# The volume claim feat-data holds config.yaml and its table, and receives the results.
apiVersion: batch/v1
kind: Job
metadata:
  name: feat
spec:
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - action: Ignore # pre-emption and eviction do not use up the retries
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      - action: FailJob # bad input will be as bad the next time; an unusable GPU exits with 3, and is retried
        onExitCodes:
          operator: In
          values: [2]
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
      containers:
        - name: feat
          image: feat:0.1.0 # where you pushed the image
          args:
            - run
            - config.yaml
            - --resume
            - --set=model.device=cuda # a broken node is an error, not a slow run on the CPU
            - --set=model.cluster=local
            - --set=model.islands=4
          workingDir: /data
          resources:
            limits:
              cpu: "8"
              memory: 16Gi
              nvidia.com/gpu: 4
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: feat-data
        - name: scratch
          emptyDir: {}
