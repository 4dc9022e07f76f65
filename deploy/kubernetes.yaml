# usher as a sidecar (Kubernetes 1.29 or later). First:
#   kubectl create secret generic usher --from-file=passphrase --from-file=forge.password
#   kubectl create configmap usher --from-file=sites.yaml
# and put seccomp.json on each node as /var/lib/kubelet/seccomp/usher.json.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: usher}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 5Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent}
spec:
  replicas: 1
  strategy: {type: Recreate} # one server to a vault
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      automountServiceAccountToken: false # with it, the agent might read the secret through the API
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 7717, fsGroupChangePolicy: OnRootMismatch}
      initContainers:
        - name: usher
          image: usher
          restartPolicy: Always # it starts before the agent, and stops after it
          env:
            - {name: SIDECAR_GRANTS, value: forge}
            - {name: SIDECAR_SECRETS, value: /run/usher}
            - {name: USHER_PASSPHRASE_FILE, value: /run/usher/passphrase}
          securityContext:
            runAsUser: 7717
            runAsGroup: 7717
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: Localhost, localhostProfile: usher.json}
          startupProbe:
            exec: {command: [curl, -fsS, --noproxy, "*", "http://127.0.0.1:7717/healthz"]}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            exec: {command: [curl, -fsS, --noproxy, "*", "http://127.0.0.1:7717/healthz"]}
            timeoutSeconds: 5
          resources: {requests: {cpu: 250m, memory: 1Gi}}
          volumeMounts:
            - {name: vault, mountPath: /var/lib/usher}
            - {name: secrets, mountPath: /run/usher, readOnly: true}
            - {name: sites, mountPath: /etc/usher, readOnly: true}
            - {name: token, mountPath: /run/agent}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: agent
          image: your-agent
          env:
            - {name: USHER_URL, value: "http://127.0.0.1:7717"}
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]} # without NET_RAW it cannot listen in on usher's traffic
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: token, mountPath: /run/agent, readOnly: true}
      volumes:
        - {name: vault, persistentVolumeClaim: {claimName: usher}}
        - {name: secrets, secret: {secretName: usher, defaultMode: 0440}}
        - {name: sites, configMap: {name: usher}}
        - {name: token, emptyDir: {medium: Memory}}
        - {name: tmp, emptyDir: {}}
