# For KubeRay 1.6 or later. Push the image where the cluster can pull it and name it below, then:
#   kubectl apply -f docker/rayjob.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rl-platform-results
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: apex-rail
spec:
  entrypoint: >-
    python /opt/rl-platform/experiments/apex_rail.py --actors 4 --minutes 30
    resources.actor_cpus=1 resources.learner_cpus=1
    --out /results/apex-rail --resume
  backoffLimit: 10  # each retry gets a new cluster, and continues the run in --out
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {}
      template:
        spec:
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: head
              image: &image rl-platform:0.1.0
              securityContext: &plain {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              resources: &size
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2", memory: 6Gi}
              volumeMounts:  # only the driver writes results, so workers need no volume
                - {name: results, mountPath: /results}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: rl-platform-results}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: *image
                securityContext: *plain
                resources: *size
