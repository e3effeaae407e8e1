# Two replicas of the API and a durable Redis. docs/deployment.md says how to create their Secret.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: holdoutguard
spec:
  serviceName: holdoutguard
  podManagementPolicy: Parallel
  replicas: 2
  selector:
    matchLabels: {app: holdoutguard}
  template:
    metadata:
      labels: {app: holdoutguard}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: holdoutguard:0.3.0 # build deploy/Dockerfile, and name your registry here
          args: [serve, --host, 0.0.0.0, --workers, "2"]
          ports:
            - {name: http, containerPort: 8470}
          env:
            - name: HOLDOUTGUARD_SEALING_KEY_FILE
              value: /etc/holdoutguard/sealing-key
            - name: HOLDOUTGUARD_ADMIN_TOKEN_FILE
              value: /etc/holdoutguard/admin-token
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: holdoutguard, key: redis-password}
            - name: HOLDOUTGUARD_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@holdoutguard-redis:6379
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 900 # an upgrade reads every log first
          livenessProbe: # it does not ask Redis, so an outage there restarts nothing here
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            # Plain /readyz also fails when Redis is full, and then nobody could retire a holdout.
            httpGet: {path: "/readyz?for=reading", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/holdoutguard, readOnly: true}
            - {name: state, mountPath: /var/lib/holdoutguard}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: holdoutguard, defaultMode: 0440}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    # The state folder must outlive its pod: its marks show when Redis has lost spending.
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: holdoutguard
spec:
  selector: {app: holdoutguard}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: holdoutguard
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: holdoutguard}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: holdoutguard-redis
spec:
  serviceName: holdoutguard-redis
  replicas: 1
  selector:
    matchLabels: {app: holdoutguard-redis}
  template:
    metadata:
      labels: {app: holdoutguard-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.2
          args:
            - redis-server
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --save # no snapshots, which would keep retired labels
            - ""
            - --maxmemory-policy
            - noeviction
            - --maxmemory # half the limit, since rewriting its files forks the process
            - 2gb
            - --requirepass
            - $(REDISCLI_AUTH)
          ports:
            - {name: redis, containerPort: 6379}
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: holdoutguard, key: redis-password}
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: holdoutguard-redis
spec:
  selector: {app: holdoutguard-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
# Whoever can write to Redis can change a budget.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: holdoutguard-redis
spec:
  podSelector:
    matchLabels: {app: holdoutguard-redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: holdoutguard}
      ports:
        - {port: 6379}
