# Serves a run from the volume that docker/rayjob.yaml made. Name your image and the run below, then:
#   kubectl create secret generic rl-platform --from-literal=token=$(openssl rand -hex 32)
#   kubectl apply -f docker/serve.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: policy
spec:
  entrypoint: rlp serve /results/my-run --host 0.0.0.0 --port 8000 --replicas 2
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {}
      template:
        metadata:
          labels: {app: policy}
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: head
              image: rl-platform:0.1.0
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              env:
                - name: RLP_TOKEN
                  valueFrom: {secretKeyRef: {name: rl-platform, key: token}}
              resources:
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2", memory: 6Gi}
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: rl-platform-results}
---
apiVersion: v1
kind: Service
metadata:
  name: policy
spec:
  type: ClusterIP
  selector: {app: policy}
  ports: [{port: 8000}]
