# Set the image and --upstream, and create the secret:
#   kubectl create secret generic onceward --from-literal=store=postgres://USER:PASSWORD@HOST/DATABASE
apiVersion: apps/v1
kind: Deployment
metadata:
  name: onceward
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: onceward}
  template:
    metadata:
      labels: {app: onceward}
    spec:
      # Over --drain-delay plus --drain-timeout. Raise both with --timeout, or with --job-timeout under --async.
      terminationGracePeriodSeconds: 80
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add ONCEWARD_* variables
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: onceward}
      containers:
        - name: onceward
          image: onceward:latest
          args:
            - proxy
            - --upstream=http://api:3000
            - --listen=:8080
            - --admin-listen=:9090
            - --max-concurrent=4096 # what fits in the memory limit
            - --timeout=55s
            - --drain-delay=10s # requests arrive for a moment after SIGTERM
            - --drain-timeout=60s
            - --log-format=json
          env:
            - name: ONCEWARD_STORE
              valueFrom:
                secretKeyRef: {name: onceward, key: store}
            - name: GOMEMLIMIT
              value: 512MiB
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9090}
          startupProbe: # opening the store may take a minute
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 45
          livenessProbe: # not /readyz: a restart during a store outage loses the results that wait to be saved
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: onceward
spec:
  selector: {app: onceward}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: onceward
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: onceward}
