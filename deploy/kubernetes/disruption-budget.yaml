apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recalld
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: recalld}
