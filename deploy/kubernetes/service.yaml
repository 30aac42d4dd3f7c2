apiVersion: v1
kind: Service
metadata:
  name: recalld
spec:
  selector: {app.kubernetes.io/name: recalld}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc}
    - {name: http, port: 8051, targetPort: http, appProtocol: http}
