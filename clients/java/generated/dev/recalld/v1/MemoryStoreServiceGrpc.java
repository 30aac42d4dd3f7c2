package dev.recalld.v1;

import static io.grpc.MethodDescriptor.generateFullMethodName;

/**
 * <pre>
 * Stores, and the long-term memories in them.
 * </pre>
 */
@io.grpc.stub.annotations.GrpcGenerated
public final class MemoryStoreServiceGrpc {

  private MemoryStoreServiceGrpc() {}

  public static final java.lang.String SERVICE_NAME = "recalld.v1.MemoryStoreService";

  // Static method descriptors that strictly reflect the proto.
  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetOrCreateDefaultStoreRequest,
      dev.recalld.v1.GetOrCreateDefaultStoreResponse> getGetOrCreateDefaultStoreMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetOrCreateDefaultStore",
      requestType = dev.recalld.v1.GetOrCreateDefaultStoreRequest.class,
      responseType = dev.recalld.v1.GetOrCreateDefaultStoreResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetOrCreateDefaultStoreRequest,
      dev.recalld.v1.GetOrCreateDefaultStoreResponse> getGetOrCreateDefaultStoreMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetOrCreateDefaultStoreRequest, dev.recalld.v1.GetOrCreateDefaultStoreResponse> getGetOrCreateDefaultStoreMethod;
    if ((getGetOrCreateDefaultStoreMethod = MemoryStoreServiceGrpc.getGetOrCreateDefaultStoreMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getGetOrCreateDefaultStoreMethod = MemoryStoreServiceGrpc.getGetOrCreateDefaultStoreMethod) == null) {
          MemoryStoreServiceGrpc.getGetOrCreateDefaultStoreMethod = getGetOrCreateDefaultStoreMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetOrCreateDefaultStoreRequest, dev.recalld.v1.GetOrCreateDefaultStoreResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetOrCreateDefaultStore"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetOrCreateDefaultStoreRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetOrCreateDefaultStoreResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("GetOrCreateDefaultStore"))
              .build();
        }
      }
    }
    return getGetOrCreateDefaultStoreMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.CreateStoreRequest,
      dev.recalld.v1.CreateStoreResponse> getCreateStoreMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "CreateStore",
      requestType = dev.recalld.v1.CreateStoreRequest.class,
      responseType = dev.recalld.v1.CreateStoreResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.CreateStoreRequest,
      dev.recalld.v1.CreateStoreResponse> getCreateStoreMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.CreateStoreRequest, dev.recalld.v1.CreateStoreResponse> getCreateStoreMethod;
    if ((getCreateStoreMethod = MemoryStoreServiceGrpc.getCreateStoreMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getCreateStoreMethod = MemoryStoreServiceGrpc.getCreateStoreMethod) == null) {
          MemoryStoreServiceGrpc.getCreateStoreMethod = getCreateStoreMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.CreateStoreRequest, dev.recalld.v1.CreateStoreResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "CreateStore"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.CreateStoreRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.CreateStoreResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("CreateStore"))
              .build();
        }
      }
    }
    return getCreateStoreMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetStoreRequest,
      dev.recalld.v1.GetStoreResponse> getGetStoreMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetStore",
      requestType = dev.recalld.v1.GetStoreRequest.class,
      responseType = dev.recalld.v1.GetStoreResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetStoreRequest,
      dev.recalld.v1.GetStoreResponse> getGetStoreMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetStoreRequest, dev.recalld.v1.GetStoreResponse> getGetStoreMethod;
    if ((getGetStoreMethod = MemoryStoreServiceGrpc.getGetStoreMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getGetStoreMethod = MemoryStoreServiceGrpc.getGetStoreMethod) == null) {
          MemoryStoreServiceGrpc.getGetStoreMethod = getGetStoreMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetStoreRequest, dev.recalld.v1.GetStoreResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetStore"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetStoreRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetStoreResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("GetStore"))
              .build();
        }
      }
    }
    return getGetStoreMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.ListStoresRequest,
      dev.recalld.v1.ListStoresResponse> getListStoresMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "ListStores",
      requestType = dev.recalld.v1.ListStoresRequest.class,
      responseType = dev.recalld.v1.ListStoresResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.ListStoresRequest,
      dev.recalld.v1.ListStoresResponse> getListStoresMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.ListStoresRequest, dev.recalld.v1.ListStoresResponse> getListStoresMethod;
    if ((getListStoresMethod = MemoryStoreServiceGrpc.getListStoresMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getListStoresMethod = MemoryStoreServiceGrpc.getListStoresMethod) == null) {
          MemoryStoreServiceGrpc.getListStoresMethod = getListStoresMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.ListStoresRequest, dev.recalld.v1.ListStoresResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "ListStores"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ListStoresRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ListStoresResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("ListStores"))
              .build();
        }
      }
    }
    return getListStoresMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.UpdateStoreRequest,
      dev.recalld.v1.UpdateStoreResponse> getUpdateStoreMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "UpdateStore",
      requestType = dev.recalld.v1.UpdateStoreRequest.class,
      responseType = dev.recalld.v1.UpdateStoreResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.UpdateStoreRequest,
      dev.recalld.v1.UpdateStoreResponse> getUpdateStoreMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.UpdateStoreRequest, dev.recalld.v1.UpdateStoreResponse> getUpdateStoreMethod;
    if ((getUpdateStoreMethod = MemoryStoreServiceGrpc.getUpdateStoreMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getUpdateStoreMethod = MemoryStoreServiceGrpc.getUpdateStoreMethod) == null) {
          MemoryStoreServiceGrpc.getUpdateStoreMethod = getUpdateStoreMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.UpdateStoreRequest, dev.recalld.v1.UpdateStoreResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "UpdateStore"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.UpdateStoreRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.UpdateStoreResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("UpdateStore"))
              .build();
        }
      }
    }
    return getUpdateStoreMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.DeleteStoreRequest,
      dev.recalld.v1.DeleteStoreResponse> getDeleteStoreMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "DeleteStore",
      requestType = dev.recalld.v1.DeleteStoreRequest.class,
      responseType = dev.recalld.v1.DeleteStoreResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.DeleteStoreRequest,
      dev.recalld.v1.DeleteStoreResponse> getDeleteStoreMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.DeleteStoreRequest, dev.recalld.v1.DeleteStoreResponse> getDeleteStoreMethod;
    if ((getDeleteStoreMethod = MemoryStoreServiceGrpc.getDeleteStoreMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getDeleteStoreMethod = MemoryStoreServiceGrpc.getDeleteStoreMethod) == null) {
          MemoryStoreServiceGrpc.getDeleteStoreMethod = getDeleteStoreMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.DeleteStoreRequest, dev.recalld.v1.DeleteStoreResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "DeleteStore"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.DeleteStoreRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.DeleteStoreResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("DeleteStore"))
              .build();
        }
      }
    }
    return getDeleteStoreMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.RememberRequest,
      dev.recalld.v1.RememberResponse> getRememberMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Remember",
      requestType = dev.recalld.v1.RememberRequest.class,
      responseType = dev.recalld.v1.RememberResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.RememberRequest,
      dev.recalld.v1.RememberResponse> getRememberMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.RememberRequest, dev.recalld.v1.RememberResponse> getRememberMethod;
    if ((getRememberMethod = MemoryStoreServiceGrpc.getRememberMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getRememberMethod = MemoryStoreServiceGrpc.getRememberMethod) == null) {
          MemoryStoreServiceGrpc.getRememberMethod = getRememberMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.RememberRequest, dev.recalld.v1.RememberResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Remember"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.RememberRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.RememberResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("Remember"))
              .build();
        }
      }
    }
    return getRememberMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.BatchRememberRequest,
      dev.recalld.v1.BatchRememberResponse> getBatchRememberMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "BatchRemember",
      requestType = dev.recalld.v1.BatchRememberRequest.class,
      responseType = dev.recalld.v1.BatchRememberResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.BatchRememberRequest,
      dev.recalld.v1.BatchRememberResponse> getBatchRememberMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.BatchRememberRequest, dev.recalld.v1.BatchRememberResponse> getBatchRememberMethod;
    if ((getBatchRememberMethod = MemoryStoreServiceGrpc.getBatchRememberMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getBatchRememberMethod = MemoryStoreServiceGrpc.getBatchRememberMethod) == null) {
          MemoryStoreServiceGrpc.getBatchRememberMethod = getBatchRememberMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.BatchRememberRequest, dev.recalld.v1.BatchRememberResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "BatchRemember"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.BatchRememberRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.BatchRememberResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("BatchRemember"))
              .build();
        }
      }
    }
    return getBatchRememberMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetMemoryRequest,
      dev.recalld.v1.GetMemoryResponse> getGetMemoryMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetMemory",
      requestType = dev.recalld.v1.GetMemoryRequest.class,
      responseType = dev.recalld.v1.GetMemoryResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetMemoryRequest,
      dev.recalld.v1.GetMemoryResponse> getGetMemoryMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetMemoryRequest, dev.recalld.v1.GetMemoryResponse> getGetMemoryMethod;
    if ((getGetMemoryMethod = MemoryStoreServiceGrpc.getGetMemoryMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getGetMemoryMethod = MemoryStoreServiceGrpc.getGetMemoryMethod) == null) {
          MemoryStoreServiceGrpc.getGetMemoryMethod = getGetMemoryMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetMemoryRequest, dev.recalld.v1.GetMemoryResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetMemory"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetMemoryRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetMemoryResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("GetMemory"))
              .build();
        }
      }
    }
    return getGetMemoryMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetImageRequest,
      dev.recalld.v1.GetImageResponse> getGetImageMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetImage",
      requestType = dev.recalld.v1.GetImageRequest.class,
      responseType = dev.recalld.v1.GetImageResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetImageRequest,
      dev.recalld.v1.GetImageResponse> getGetImageMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetImageRequest, dev.recalld.v1.GetImageResponse> getGetImageMethod;
    if ((getGetImageMethod = MemoryStoreServiceGrpc.getGetImageMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getGetImageMethod = MemoryStoreServiceGrpc.getGetImageMethod) == null) {
          MemoryStoreServiceGrpc.getGetImageMethod = getGetImageMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetImageRequest, dev.recalld.v1.GetImageResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetImage"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetImageRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetImageResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("GetImage"))
              .build();
        }
      }
    }
    return getGetImageMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.ListMemoriesRequest,
      dev.recalld.v1.ListMemoriesResponse> getListMemoriesMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "ListMemories",
      requestType = dev.recalld.v1.ListMemoriesRequest.class,
      responseType = dev.recalld.v1.ListMemoriesResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.ListMemoriesRequest,
      dev.recalld.v1.ListMemoriesResponse> getListMemoriesMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.ListMemoriesRequest, dev.recalld.v1.ListMemoriesResponse> getListMemoriesMethod;
    if ((getListMemoriesMethod = MemoryStoreServiceGrpc.getListMemoriesMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getListMemoriesMethod = MemoryStoreServiceGrpc.getListMemoriesMethod) == null) {
          MemoryStoreServiceGrpc.getListMemoriesMethod = getListMemoriesMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.ListMemoriesRequest, dev.recalld.v1.ListMemoriesResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "ListMemories"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ListMemoriesRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ListMemoriesResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("ListMemories"))
              .build();
        }
      }
    }
    return getListMemoriesMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.RecallRequest,
      dev.recalld.v1.RecallResponse> getRecallMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Recall",
      requestType = dev.recalld.v1.RecallRequest.class,
      responseType = dev.recalld.v1.RecallResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.RecallRequest,
      dev.recalld.v1.RecallResponse> getRecallMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.RecallRequest, dev.recalld.v1.RecallResponse> getRecallMethod;
    if ((getRecallMethod = MemoryStoreServiceGrpc.getRecallMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getRecallMethod = MemoryStoreServiceGrpc.getRecallMethod) == null) {
          MemoryStoreServiceGrpc.getRecallMethod = getRecallMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.RecallRequest, dev.recalld.v1.RecallResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Recall"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.RecallRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.RecallResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("Recall"))
              .build();
        }
      }
    }
    return getRecallMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.ForgetRequest,
      dev.recalld.v1.ForgetResponse> getForgetMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Forget",
      requestType = dev.recalld.v1.ForgetRequest.class,
      responseType = dev.recalld.v1.ForgetResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.ForgetRequest,
      dev.recalld.v1.ForgetResponse> getForgetMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.ForgetRequest, dev.recalld.v1.ForgetResponse> getForgetMethod;
    if ((getForgetMethod = MemoryStoreServiceGrpc.getForgetMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getForgetMethod = MemoryStoreServiceGrpc.getForgetMethod) == null) {
          MemoryStoreServiceGrpc.getForgetMethod = getForgetMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.ForgetRequest, dev.recalld.v1.ForgetResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Forget"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ForgetRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ForgetResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("Forget"))
              .build();
        }
      }
    }
    return getForgetMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.CountActiveRequest,
      dev.recalld.v1.CountActiveResponse> getCountActiveMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "CountActive",
      requestType = dev.recalld.v1.CountActiveRequest.class,
      responseType = dev.recalld.v1.CountActiveResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.CountActiveRequest,
      dev.recalld.v1.CountActiveResponse> getCountActiveMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.CountActiveRequest, dev.recalld.v1.CountActiveResponse> getCountActiveMethod;
    if ((getCountActiveMethod = MemoryStoreServiceGrpc.getCountActiveMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getCountActiveMethod = MemoryStoreServiceGrpc.getCountActiveMethod) == null) {
          MemoryStoreServiceGrpc.getCountActiveMethod = getCountActiveMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.CountActiveRequest, dev.recalld.v1.CountActiveResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "CountActive"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.CountActiveRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.CountActiveResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("CountActive"))
              .build();
        }
      }
    }
    return getCountActiveMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetHistoryRequest,
      dev.recalld.v1.GetHistoryResponse> getGetHistoryMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetHistory",
      requestType = dev.recalld.v1.GetHistoryRequest.class,
      responseType = dev.recalld.v1.GetHistoryResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetHistoryRequest,
      dev.recalld.v1.GetHistoryResponse> getGetHistoryMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetHistoryRequest, dev.recalld.v1.GetHistoryResponse> getGetHistoryMethod;
    if ((getGetHistoryMethod = MemoryStoreServiceGrpc.getGetHistoryMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getGetHistoryMethod = MemoryStoreServiceGrpc.getGetHistoryMethod) == null) {
          MemoryStoreServiceGrpc.getGetHistoryMethod = getGetHistoryMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetHistoryRequest, dev.recalld.v1.GetHistoryResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetHistory"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetHistoryRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetHistoryResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("GetHistory"))
              .build();
        }
      }
    }
    return getGetHistoryMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.RenewMemoriesRequest,
      dev.recalld.v1.RenewMemoriesResponse> getRenewMemoriesMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "RenewMemories",
      requestType = dev.recalld.v1.RenewMemoriesRequest.class,
      responseType = dev.recalld.v1.RenewMemoriesResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.RenewMemoriesRequest,
      dev.recalld.v1.RenewMemoriesResponse> getRenewMemoriesMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.RenewMemoriesRequest, dev.recalld.v1.RenewMemoriesResponse> getRenewMemoriesMethod;
    if ((getRenewMemoriesMethod = MemoryStoreServiceGrpc.getRenewMemoriesMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getRenewMemoriesMethod = MemoryStoreServiceGrpc.getRenewMemoriesMethod) == null) {
          MemoryStoreServiceGrpc.getRenewMemoriesMethod = getRenewMemoriesMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.RenewMemoriesRequest, dev.recalld.v1.RenewMemoriesResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "RenewMemories"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.RenewMemoriesRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.RenewMemoriesResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("RenewMemories"))
              .build();
        }
      }
    }
    return getRenewMemoriesMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.ListPathsRequest,
      dev.recalld.v1.ListPathsResponse> getListPathsMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "ListPaths",
      requestType = dev.recalld.v1.ListPathsRequest.class,
      responseType = dev.recalld.v1.ListPathsResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.ListPathsRequest,
      dev.recalld.v1.ListPathsResponse> getListPathsMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.ListPathsRequest, dev.recalld.v1.ListPathsResponse> getListPathsMethod;
    if ((getListPathsMethod = MemoryStoreServiceGrpc.getListPathsMethod) == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        if ((getListPathsMethod = MemoryStoreServiceGrpc.getListPathsMethod) == null) {
          MemoryStoreServiceGrpc.getListPathsMethod = getListPathsMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.ListPathsRequest, dev.recalld.v1.ListPathsResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "ListPaths"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ListPathsRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ListPathsResponse.getDefaultInstance()))
              .setSchemaDescriptor(new MemoryStoreServiceMethodDescriptorSupplier("ListPaths"))
              .build();
        }
      }
    }
    return getListPathsMethod;
  }

  /**
   * Creates a new async stub that supports all call types for the service
   */
  public static MemoryStoreServiceStub newStub(io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<MemoryStoreServiceStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<MemoryStoreServiceStub>() {
        @java.lang.Override
        public MemoryStoreServiceStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new MemoryStoreServiceStub(channel, callOptions);
        }
      };
    return MemoryStoreServiceStub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports all types of calls on the service
   */
  public static MemoryStoreServiceBlockingV2Stub newBlockingV2Stub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<MemoryStoreServiceBlockingV2Stub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<MemoryStoreServiceBlockingV2Stub>() {
        @java.lang.Override
        public MemoryStoreServiceBlockingV2Stub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new MemoryStoreServiceBlockingV2Stub(channel, callOptions);
        }
      };
    return MemoryStoreServiceBlockingV2Stub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports unary and streaming output calls on the service
   */
  public static MemoryStoreServiceBlockingStub newBlockingStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<MemoryStoreServiceBlockingStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<MemoryStoreServiceBlockingStub>() {
        @java.lang.Override
        public MemoryStoreServiceBlockingStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new MemoryStoreServiceBlockingStub(channel, callOptions);
        }
      };
    return MemoryStoreServiceBlockingStub.newStub(factory, channel);
  }

  /**
   * Creates a new ListenableFuture-style stub that supports unary calls on the service
   */
  public static MemoryStoreServiceFutureStub newFutureStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<MemoryStoreServiceFutureStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<MemoryStoreServiceFutureStub>() {
        @java.lang.Override
        public MemoryStoreServiceFutureStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new MemoryStoreServiceFutureStub(channel, callOptions);
        }
      };
    return MemoryStoreServiceFutureStub.newStub(factory, channel);
  }

  /**
   * <pre>
   * Stores, and the long-term memories in them.
   * </pre>
   */
  public interface AsyncService {

    /**
     * <pre>
     * Returns the org's default store, making it on first use.
     * </pre>
     */
    default void getOrCreateDefaultStore(dev.recalld.v1.GetOrCreateDefaultStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetOrCreateDefaultStoreResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetOrCreateDefaultStoreMethod(), responseObserver);
    }

    /**
     * <pre>
     * Makes a store.
     * </pre>
     */
    default void createStore(dev.recalld.v1.CreateStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.CreateStoreResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getCreateStoreMethod(), responseObserver);
    }

    /**
     * <pre>
     * Returns a store by id or by name.
     * </pre>
     */
    default void getStore(dev.recalld.v1.GetStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetStoreResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetStoreMethod(), responseObserver);
    }

    /**
     * <pre>
     * Lists the org's stores by name.
     * </pre>
     */
    default void listStores(dev.recalld.v1.ListStoresRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ListStoresResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getListStoresMethod(), responseObserver);
    }

    /**
     * <pre>
     * Changes the fields that are set, or promotes the store to be the default.
     * </pre>
     */
    default void updateStore(dev.recalld.v1.UpdateStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.UpdateStoreResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getUpdateStoreMethod(), responseObserver);
    }

    /**
     * <pre>
     * Deletes a store and every memory in it. The default store is refused.
     * </pre>
     */
    default void deleteStore(dev.recalld.v1.DeleteStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.DeleteStoreResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getDeleteStoreMethod(), responseObserver);
    }

    /**
     * <pre>
     * Stores a memory. An existing id is replaced and made active, and its old
     * revision goes to the history. With no id, an equal active memory is
     * returned instead of a new one.
     * </pre>
     */
    default void remember(dev.recalld.v1.RememberRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.RememberResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getRememberMethod(), responseObserver);
    }

    /**
     * <pre>
     * Remembers several memories in order, all or nothing.
     * </pre>
     */
    default void batchRemember(dev.recalld.v1.BatchRememberRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.BatchRememberResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getBatchRememberMethod(), responseObserver);
    }

    /**
     * <pre>
     * Returns a memory, active or forgotten. An expired one is NOT_FOUND.
     * </pre>
     */
    default void getMemory(dev.recalld.v1.GetMemoryRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetMemoryResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetMemoryMethod(), responseObserver);
    }

    /**
     * <pre>
     * Returns one image of a memory with its bytes.
     * </pre>
     */
    default void getImage(dev.recalld.v1.GetImageRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetImageResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetImageMethod(), responseObserver);
    }

    /**
     * <pre>
     * Lists a scope's memories in the order they were first remembered.
     * </pre>
     */
    default void listMemories(dev.recalld.v1.ListMemoriesRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ListMemoriesResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getListMemoriesMethod(), responseObserver);
    }

    /**
     * <pre>
     * Filters, then ranks. Streams the hits in batches, best first, and always
     * at least one batch.
     * </pre>
     */
    default void recall(dev.recalld.v1.RecallRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.RecallResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getRecallMethod(), responseObserver);
    }

    /**
     * <pre>
     * Deactivates a memory, or purges it.
     * </pre>
     */
    default void forget(dev.recalld.v1.ForgetRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ForgetResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getForgetMethod(), responseObserver);
    }

    /**
     * <pre>
     * Counts the active, unexpired memories.
     * </pre>
     */
    default void countActive(dev.recalld.v1.CountActiveRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.CountActiveResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getCountActiveMethod(), responseObserver);
    }

    /**
     * <pre>
     * Lists the revisions that a memory had before its current one, oldest first.
     * </pre>
     */
    default void getHistory(dev.recalld.v1.GetHistoryRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetHistoryResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetHistoryMethod(), responseObserver);
    }

    /**
     * <pre>
     * Starts the `ttl` of active memories afresh, without a new revision.
     * </pre>
     */
    default void renewMemories(dev.recalld.v1.RenewMemoriesRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.RenewMemoriesResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getRenewMemoriesMethod(), responseObserver);
    }

    /**
     * <pre>
     * Lists the distinct paths of a scope's active memories, in code point order.
     * </pre>
     */
    default void listPaths(dev.recalld.v1.ListPathsRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ListPathsResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getListPathsMethod(), responseObserver);
    }
  }

  /**
   * Base class for the server implementation of the service MemoryStoreService.
   * <pre>
   * Stores, and the long-term memories in them.
   * </pre>
   */
  public static abstract class MemoryStoreServiceImplBase
      implements io.grpc.BindableService, AsyncService {

    @java.lang.Override public final io.grpc.ServerServiceDefinition bindService() {
      return MemoryStoreServiceGrpc.bindService(this);
    }
  }

  /**
   * A stub to allow clients to do asynchronous rpc calls to service MemoryStoreService.
   * <pre>
   * Stores, and the long-term memories in them.
   * </pre>
   */
  public static final class MemoryStoreServiceStub
      extends io.grpc.stub.AbstractAsyncStub<MemoryStoreServiceStub> {
    private MemoryStoreServiceStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected MemoryStoreServiceStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new MemoryStoreServiceStub(channel, callOptions);
    }

    /**
     * <pre>
     * Returns the org's default store, making it on first use.
     * </pre>
     */
    public void getOrCreateDefaultStore(dev.recalld.v1.GetOrCreateDefaultStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetOrCreateDefaultStoreResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getGetOrCreateDefaultStoreMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Makes a store.
     * </pre>
     */
    public void createStore(dev.recalld.v1.CreateStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.CreateStoreResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getCreateStoreMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Returns a store by id or by name.
     * </pre>
     */
    public void getStore(dev.recalld.v1.GetStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetStoreResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getGetStoreMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Lists the org's stores by name.
     * </pre>
     */
    public void listStores(dev.recalld.v1.ListStoresRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ListStoresResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getListStoresMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Changes the fields that are set, or promotes the store to be the default.
     * </pre>
     */
    public void updateStore(dev.recalld.v1.UpdateStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.UpdateStoreResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getUpdateStoreMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Deletes a store and every memory in it. The default store is refused.
     * </pre>
     */
    public void deleteStore(dev.recalld.v1.DeleteStoreRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.DeleteStoreResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getDeleteStoreMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Stores a memory. An existing id is replaced and made active, and its old
     * revision goes to the history. With no id, an equal active memory is
     * returned instead of a new one.
     * </pre>
     */
    public void remember(dev.recalld.v1.RememberRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.RememberResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getRememberMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Remembers several memories in order, all or nothing.
     * </pre>
     */
    public void batchRemember(dev.recalld.v1.BatchRememberRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.BatchRememberResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getBatchRememberMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Returns a memory, active or forgotten. An expired one is NOT_FOUND.
     * </pre>
     */
    public void getMemory(dev.recalld.v1.GetMemoryRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetMemoryResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getGetMemoryMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Returns one image of a memory with its bytes.
     * </pre>
     */
    public void getImage(dev.recalld.v1.GetImageRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetImageResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getGetImageMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Lists a scope's memories in the order they were first remembered.
     * </pre>
     */
    public void listMemories(dev.recalld.v1.ListMemoriesRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ListMemoriesResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getListMemoriesMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Filters, then ranks. Streams the hits in batches, best first, and always
     * at least one batch.
     * </pre>
     */
    public void recall(dev.recalld.v1.RecallRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.RecallResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncServerStreamingCall(
          getChannel().newCall(getRecallMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Deactivates a memory, or purges it.
     * </pre>
     */
    public void forget(dev.recalld.v1.ForgetRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ForgetResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getForgetMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Counts the active, unexpired memories.
     * </pre>
     */
    public void countActive(dev.recalld.v1.CountActiveRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.CountActiveResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getCountActiveMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Lists the revisions that a memory had before its current one, oldest first.
     * </pre>
     */
    public void getHistory(dev.recalld.v1.GetHistoryRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetHistoryResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getGetHistoryMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Starts the `ttl` of active memories afresh, without a new revision.
     * </pre>
     */
    public void renewMemories(dev.recalld.v1.RenewMemoriesRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.RenewMemoriesResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getRenewMemoriesMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Lists the distinct paths of a scope's active memories, in code point order.
     * </pre>
     */
    public void listPaths(dev.recalld.v1.ListPathsRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ListPathsResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getListPathsMethod(), getCallOptions()), request, responseObserver);
    }
  }

  /**
   * A stub to allow clients to do synchronous rpc calls to service MemoryStoreService.
   * <pre>
   * Stores, and the long-term memories in them.
   * </pre>
   */
  public static final class MemoryStoreServiceBlockingV2Stub
      extends io.grpc.stub.AbstractBlockingStub<MemoryStoreServiceBlockingV2Stub> {
    private MemoryStoreServiceBlockingV2Stub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected MemoryStoreServiceBlockingV2Stub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new MemoryStoreServiceBlockingV2Stub(channel, callOptions);
    }

    /**
     * <pre>
     * Returns the org's default store, making it on first use.
     * </pre>
     */
    public dev.recalld.v1.GetOrCreateDefaultStoreResponse getOrCreateDefaultStore(dev.recalld.v1.GetOrCreateDefaultStoreRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getGetOrCreateDefaultStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Makes a store.
     * </pre>
     */
    public dev.recalld.v1.CreateStoreResponse createStore(dev.recalld.v1.CreateStoreRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getCreateStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Returns a store by id or by name.
     * </pre>
     */
    public dev.recalld.v1.GetStoreResponse getStore(dev.recalld.v1.GetStoreRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getGetStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists the org's stores by name.
     * </pre>
     */
    public dev.recalld.v1.ListStoresResponse listStores(dev.recalld.v1.ListStoresRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getListStoresMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Changes the fields that are set, or promotes the store to be the default.
     * </pre>
     */
    public dev.recalld.v1.UpdateStoreResponse updateStore(dev.recalld.v1.UpdateStoreRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getUpdateStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Deletes a store and every memory in it. The default store is refused.
     * </pre>
     */
    public dev.recalld.v1.DeleteStoreResponse deleteStore(dev.recalld.v1.DeleteStoreRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getDeleteStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Stores a memory. An existing id is replaced and made active, and its old
     * revision goes to the history. With no id, an equal active memory is
     * returned instead of a new one.
     * </pre>
     */
    public dev.recalld.v1.RememberResponse remember(dev.recalld.v1.RememberRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getRememberMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Remembers several memories in order, all or nothing.
     * </pre>
     */
    public dev.recalld.v1.BatchRememberResponse batchRemember(dev.recalld.v1.BatchRememberRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getBatchRememberMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Returns a memory, active or forgotten. An expired one is NOT_FOUND.
     * </pre>
     */
    public dev.recalld.v1.GetMemoryResponse getMemory(dev.recalld.v1.GetMemoryRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getGetMemoryMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Returns one image of a memory with its bytes.
     * </pre>
     */
    public dev.recalld.v1.GetImageResponse getImage(dev.recalld.v1.GetImageRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getGetImageMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists a scope's memories in the order they were first remembered.
     * </pre>
     */
    public dev.recalld.v1.ListMemoriesResponse listMemories(dev.recalld.v1.ListMemoriesRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getListMemoriesMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Filters, then ranks. Streams the hits in batches, best first, and always
     * at least one batch.
     * </pre>
     */
    @io.grpc.ExperimentalApi("https://github.com/grpc/grpc-java/issues/10918")
    public io.grpc.stub.BlockingClientCall<?, dev.recalld.v1.RecallResponse>
        recall(dev.recalld.v1.RecallRequest request) {
      return io.grpc.stub.ClientCalls.blockingV2ServerStreamingCall(
          getChannel(), getRecallMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Deactivates a memory, or purges it.
     * </pre>
     */
    public dev.recalld.v1.ForgetResponse forget(dev.recalld.v1.ForgetRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getForgetMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Counts the active, unexpired memories.
     * </pre>
     */
    public dev.recalld.v1.CountActiveResponse countActive(dev.recalld.v1.CountActiveRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getCountActiveMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists the revisions that a memory had before its current one, oldest first.
     * </pre>
     */
    public dev.recalld.v1.GetHistoryResponse getHistory(dev.recalld.v1.GetHistoryRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getGetHistoryMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Starts the `ttl` of active memories afresh, without a new revision.
     * </pre>
     */
    public dev.recalld.v1.RenewMemoriesResponse renewMemories(dev.recalld.v1.RenewMemoriesRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getRenewMemoriesMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists the distinct paths of a scope's active memories, in code point order.
     * </pre>
     */
    public dev.recalld.v1.ListPathsResponse listPaths(dev.recalld.v1.ListPathsRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getListPathsMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do limited synchronous rpc calls to service MemoryStoreService.
   * <pre>
   * Stores, and the long-term memories in them.
   * </pre>
   */
  public static final class MemoryStoreServiceBlockingStub
      extends io.grpc.stub.AbstractBlockingStub<MemoryStoreServiceBlockingStub> {
    private MemoryStoreServiceBlockingStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected MemoryStoreServiceBlockingStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new MemoryStoreServiceBlockingStub(channel, callOptions);
    }

    /**
     * <pre>
     * Returns the org's default store, making it on first use.
     * </pre>
     */
    public dev.recalld.v1.GetOrCreateDefaultStoreResponse getOrCreateDefaultStore(dev.recalld.v1.GetOrCreateDefaultStoreRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getGetOrCreateDefaultStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Makes a store.
     * </pre>
     */
    public dev.recalld.v1.CreateStoreResponse createStore(dev.recalld.v1.CreateStoreRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getCreateStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Returns a store by id or by name.
     * </pre>
     */
    public dev.recalld.v1.GetStoreResponse getStore(dev.recalld.v1.GetStoreRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getGetStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists the org's stores by name.
     * </pre>
     */
    public dev.recalld.v1.ListStoresResponse listStores(dev.recalld.v1.ListStoresRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getListStoresMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Changes the fields that are set, or promotes the store to be the default.
     * </pre>
     */
    public dev.recalld.v1.UpdateStoreResponse updateStore(dev.recalld.v1.UpdateStoreRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getUpdateStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Deletes a store and every memory in it. The default store is refused.
     * </pre>
     */
    public dev.recalld.v1.DeleteStoreResponse deleteStore(dev.recalld.v1.DeleteStoreRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getDeleteStoreMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Stores a memory. An existing id is replaced and made active, and its old
     * revision goes to the history. With no id, an equal active memory is
     * returned instead of a new one.
     * </pre>
     */
    public dev.recalld.v1.RememberResponse remember(dev.recalld.v1.RememberRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getRememberMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Remembers several memories in order, all or nothing.
     * </pre>
     */
    public dev.recalld.v1.BatchRememberResponse batchRemember(dev.recalld.v1.BatchRememberRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getBatchRememberMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Returns a memory, active or forgotten. An expired one is NOT_FOUND.
     * </pre>
     */
    public dev.recalld.v1.GetMemoryResponse getMemory(dev.recalld.v1.GetMemoryRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getGetMemoryMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Returns one image of a memory with its bytes.
     * </pre>
     */
    public dev.recalld.v1.GetImageResponse getImage(dev.recalld.v1.GetImageRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getGetImageMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists a scope's memories in the order they were first remembered.
     * </pre>
     */
    public dev.recalld.v1.ListMemoriesResponse listMemories(dev.recalld.v1.ListMemoriesRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getListMemoriesMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Filters, then ranks. Streams the hits in batches, best first, and always
     * at least one batch.
     * </pre>
     */
    public java.util.Iterator<dev.recalld.v1.RecallResponse> recall(
        dev.recalld.v1.RecallRequest request) {
      return io.grpc.stub.ClientCalls.blockingServerStreamingCall(
          getChannel(), getRecallMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Deactivates a memory, or purges it.
     * </pre>
     */
    public dev.recalld.v1.ForgetResponse forget(dev.recalld.v1.ForgetRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getForgetMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Counts the active, unexpired memories.
     * </pre>
     */
    public dev.recalld.v1.CountActiveResponse countActive(dev.recalld.v1.CountActiveRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getCountActiveMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists the revisions that a memory had before its current one, oldest first.
     * </pre>
     */
    public dev.recalld.v1.GetHistoryResponse getHistory(dev.recalld.v1.GetHistoryRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getGetHistoryMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Starts the `ttl` of active memories afresh, without a new revision.
     * </pre>
     */
    public dev.recalld.v1.RenewMemoriesResponse renewMemories(dev.recalld.v1.RenewMemoriesRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getRenewMemoriesMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists the distinct paths of a scope's active memories, in code point order.
     * </pre>
     */
    public dev.recalld.v1.ListPathsResponse listPaths(dev.recalld.v1.ListPathsRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getListPathsMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do ListenableFuture-style rpc calls to service MemoryStoreService.
   * <pre>
   * Stores, and the long-term memories in them.
   * </pre>
   */
  public static final class MemoryStoreServiceFutureStub
      extends io.grpc.stub.AbstractFutureStub<MemoryStoreServiceFutureStub> {
    private MemoryStoreServiceFutureStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected MemoryStoreServiceFutureStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new MemoryStoreServiceFutureStub(channel, callOptions);
    }

    /**
     * <pre>
     * Returns the org's default store, making it on first use.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.GetOrCreateDefaultStoreResponse> getOrCreateDefaultStore(
        dev.recalld.v1.GetOrCreateDefaultStoreRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getGetOrCreateDefaultStoreMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Makes a store.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.CreateStoreResponse> createStore(
        dev.recalld.v1.CreateStoreRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getCreateStoreMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Returns a store by id or by name.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.GetStoreResponse> getStore(
        dev.recalld.v1.GetStoreRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getGetStoreMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Lists the org's stores by name.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.ListStoresResponse> listStores(
        dev.recalld.v1.ListStoresRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getListStoresMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Changes the fields that are set, or promotes the store to be the default.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.UpdateStoreResponse> updateStore(
        dev.recalld.v1.UpdateStoreRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getUpdateStoreMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Deletes a store and every memory in it. The default store is refused.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.DeleteStoreResponse> deleteStore(
        dev.recalld.v1.DeleteStoreRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getDeleteStoreMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Stores a memory. An existing id is replaced and made active, and its old
     * revision goes to the history. With no id, an equal active memory is
     * returned instead of a new one.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.RememberResponse> remember(
        dev.recalld.v1.RememberRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getRememberMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Remembers several memories in order, all or nothing.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.BatchRememberResponse> batchRemember(
        dev.recalld.v1.BatchRememberRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getBatchRememberMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Returns a memory, active or forgotten. An expired one is NOT_FOUND.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.GetMemoryResponse> getMemory(
        dev.recalld.v1.GetMemoryRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getGetMemoryMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Returns one image of a memory with its bytes.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.GetImageResponse> getImage(
        dev.recalld.v1.GetImageRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getGetImageMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Lists a scope's memories in the order they were first remembered.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.ListMemoriesResponse> listMemories(
        dev.recalld.v1.ListMemoriesRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getListMemoriesMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Deactivates a memory, or purges it.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.ForgetResponse> forget(
        dev.recalld.v1.ForgetRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getForgetMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Counts the active, unexpired memories.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.CountActiveResponse> countActive(
        dev.recalld.v1.CountActiveRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getCountActiveMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Lists the revisions that a memory had before its current one, oldest first.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.GetHistoryResponse> getHistory(
        dev.recalld.v1.GetHistoryRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getGetHistoryMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Starts the `ttl` of active memories afresh, without a new revision.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.RenewMemoriesResponse> renewMemories(
        dev.recalld.v1.RenewMemoriesRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getRenewMemoriesMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Lists the distinct paths of a scope's active memories, in code point order.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.ListPathsResponse> listPaths(
        dev.recalld.v1.ListPathsRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getListPathsMethod(), getCallOptions()), request);
    }
  }

  private static final int METHODID_GET_OR_CREATE_DEFAULT_STORE = 0;
  private static final int METHODID_CREATE_STORE = 1;
  private static final int METHODID_GET_STORE = 2;
  private static final int METHODID_LIST_STORES = 3;
  private static final int METHODID_UPDATE_STORE = 4;
  private static final int METHODID_DELETE_STORE = 5;
  private static final int METHODID_REMEMBER = 6;
  private static final int METHODID_BATCH_REMEMBER = 7;
  private static final int METHODID_GET_MEMORY = 8;
  private static final int METHODID_GET_IMAGE = 9;
  private static final int METHODID_LIST_MEMORIES = 10;
  private static final int METHODID_RECALL = 11;
  private static final int METHODID_FORGET = 12;
  private static final int METHODID_COUNT_ACTIVE = 13;
  private static final int METHODID_GET_HISTORY = 14;
  private static final int METHODID_RENEW_MEMORIES = 15;
  private static final int METHODID_LIST_PATHS = 16;

  private static final class MethodHandlers<Req, Resp> implements
      io.grpc.stub.ServerCalls.UnaryMethod<Req, Resp>,
      io.grpc.stub.ServerCalls.ServerStreamingMethod<Req, Resp>,
      io.grpc.stub.ServerCalls.ClientStreamingMethod<Req, Resp>,
      io.grpc.stub.ServerCalls.BidiStreamingMethod<Req, Resp> {
    private final AsyncService serviceImpl;
    private final int methodId;

    MethodHandlers(AsyncService serviceImpl, int methodId) {
      this.serviceImpl = serviceImpl;
      this.methodId = methodId;
    }

    @java.lang.Override
    @java.lang.SuppressWarnings("unchecked")
    public void invoke(Req request, io.grpc.stub.StreamObserver<Resp> responseObserver) {
      switch (methodId) {
        case METHODID_GET_OR_CREATE_DEFAULT_STORE:
          serviceImpl.getOrCreateDefaultStore((dev.recalld.v1.GetOrCreateDefaultStoreRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetOrCreateDefaultStoreResponse>) responseObserver);
          break;
        case METHODID_CREATE_STORE:
          serviceImpl.createStore((dev.recalld.v1.CreateStoreRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.CreateStoreResponse>) responseObserver);
          break;
        case METHODID_GET_STORE:
          serviceImpl.getStore((dev.recalld.v1.GetStoreRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetStoreResponse>) responseObserver);
          break;
        case METHODID_LIST_STORES:
          serviceImpl.listStores((dev.recalld.v1.ListStoresRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.ListStoresResponse>) responseObserver);
          break;
        case METHODID_UPDATE_STORE:
          serviceImpl.updateStore((dev.recalld.v1.UpdateStoreRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.UpdateStoreResponse>) responseObserver);
          break;
        case METHODID_DELETE_STORE:
          serviceImpl.deleteStore((dev.recalld.v1.DeleteStoreRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.DeleteStoreResponse>) responseObserver);
          break;
        case METHODID_REMEMBER:
          serviceImpl.remember((dev.recalld.v1.RememberRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.RememberResponse>) responseObserver);
          break;
        case METHODID_BATCH_REMEMBER:
          serviceImpl.batchRemember((dev.recalld.v1.BatchRememberRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.BatchRememberResponse>) responseObserver);
          break;
        case METHODID_GET_MEMORY:
          serviceImpl.getMemory((dev.recalld.v1.GetMemoryRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetMemoryResponse>) responseObserver);
          break;
        case METHODID_GET_IMAGE:
          serviceImpl.getImage((dev.recalld.v1.GetImageRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetImageResponse>) responseObserver);
          break;
        case METHODID_LIST_MEMORIES:
          serviceImpl.listMemories((dev.recalld.v1.ListMemoriesRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.ListMemoriesResponse>) responseObserver);
          break;
        case METHODID_RECALL:
          serviceImpl.recall((dev.recalld.v1.RecallRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.RecallResponse>) responseObserver);
          break;
        case METHODID_FORGET:
          serviceImpl.forget((dev.recalld.v1.ForgetRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.ForgetResponse>) responseObserver);
          break;
        case METHODID_COUNT_ACTIVE:
          serviceImpl.countActive((dev.recalld.v1.CountActiveRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.CountActiveResponse>) responseObserver);
          break;
        case METHODID_GET_HISTORY:
          serviceImpl.getHistory((dev.recalld.v1.GetHistoryRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetHistoryResponse>) responseObserver);
          break;
        case METHODID_RENEW_MEMORIES:
          serviceImpl.renewMemories((dev.recalld.v1.RenewMemoriesRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.RenewMemoriesResponse>) responseObserver);
          break;
        case METHODID_LIST_PATHS:
          serviceImpl.listPaths((dev.recalld.v1.ListPathsRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.ListPathsResponse>) responseObserver);
          break;
        default:
          throw new AssertionError();
      }
    }

    @java.lang.Override
    @java.lang.SuppressWarnings("unchecked")
    public io.grpc.stub.StreamObserver<Req> invoke(
        io.grpc.stub.StreamObserver<Resp> responseObserver) {
      switch (methodId) {
        default:
          throw new AssertionError();
      }
    }
  }

  public static final io.grpc.ServerServiceDefinition bindService(AsyncService service) {
    return io.grpc.ServerServiceDefinition.builder(getServiceDescriptor())
        .addMethod(
          getGetOrCreateDefaultStoreMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.GetOrCreateDefaultStoreRequest,
              dev.recalld.v1.GetOrCreateDefaultStoreResponse>(
                service, METHODID_GET_OR_CREATE_DEFAULT_STORE)))
        .addMethod(
          getCreateStoreMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.CreateStoreRequest,
              dev.recalld.v1.CreateStoreResponse>(
                service, METHODID_CREATE_STORE)))
        .addMethod(
          getGetStoreMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.GetStoreRequest,
              dev.recalld.v1.GetStoreResponse>(
                service, METHODID_GET_STORE)))
        .addMethod(
          getListStoresMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.ListStoresRequest,
              dev.recalld.v1.ListStoresResponse>(
                service, METHODID_LIST_STORES)))
        .addMethod(
          getUpdateStoreMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.UpdateStoreRequest,
              dev.recalld.v1.UpdateStoreResponse>(
                service, METHODID_UPDATE_STORE)))
        .addMethod(
          getDeleteStoreMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.DeleteStoreRequest,
              dev.recalld.v1.DeleteStoreResponse>(
                service, METHODID_DELETE_STORE)))
        .addMethod(
          getRememberMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.RememberRequest,
              dev.recalld.v1.RememberResponse>(
                service, METHODID_REMEMBER)))
        .addMethod(
          getBatchRememberMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.BatchRememberRequest,
              dev.recalld.v1.BatchRememberResponse>(
                service, METHODID_BATCH_REMEMBER)))
        .addMethod(
          getGetMemoryMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.GetMemoryRequest,
              dev.recalld.v1.GetMemoryResponse>(
                service, METHODID_GET_MEMORY)))
        .addMethod(
          getGetImageMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.GetImageRequest,
              dev.recalld.v1.GetImageResponse>(
                service, METHODID_GET_IMAGE)))
        .addMethod(
          getListMemoriesMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.ListMemoriesRequest,
              dev.recalld.v1.ListMemoriesResponse>(
                service, METHODID_LIST_MEMORIES)))
        .addMethod(
          getRecallMethod(),
          io.grpc.stub.ServerCalls.asyncServerStreamingCall(
            new MethodHandlers<
              dev.recalld.v1.RecallRequest,
              dev.recalld.v1.RecallResponse>(
                service, METHODID_RECALL)))
        .addMethod(
          getForgetMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.ForgetRequest,
              dev.recalld.v1.ForgetResponse>(
                service, METHODID_FORGET)))
        .addMethod(
          getCountActiveMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.CountActiveRequest,
              dev.recalld.v1.CountActiveResponse>(
                service, METHODID_COUNT_ACTIVE)))
        .addMethod(
          getGetHistoryMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.GetHistoryRequest,
              dev.recalld.v1.GetHistoryResponse>(
                service, METHODID_GET_HISTORY)))
        .addMethod(
          getRenewMemoriesMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.RenewMemoriesRequest,
              dev.recalld.v1.RenewMemoriesResponse>(
                service, METHODID_RENEW_MEMORIES)))
        .addMethod(
          getListPathsMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.ListPathsRequest,
              dev.recalld.v1.ListPathsResponse>(
                service, METHODID_LIST_PATHS)))
        .build();
  }

  private static abstract class MemoryStoreServiceBaseDescriptorSupplier
      implements io.grpc.protobuf.ProtoFileDescriptorSupplier, io.grpc.protobuf.ProtoServiceDescriptorSupplier {
    MemoryStoreServiceBaseDescriptorSupplier() {}

    @java.lang.Override
    public com.google.protobuf.Descriptors.FileDescriptor getFileDescriptor() {
      return dev.recalld.v1.MemoryStoreProto.getDescriptor();
    }

    @java.lang.Override
    public com.google.protobuf.Descriptors.ServiceDescriptor getServiceDescriptor() {
      return getFileDescriptor().findServiceByName("MemoryStoreService");
    }
  }

  private static final class MemoryStoreServiceFileDescriptorSupplier
      extends MemoryStoreServiceBaseDescriptorSupplier {
    MemoryStoreServiceFileDescriptorSupplier() {}
  }

  private static final class MemoryStoreServiceMethodDescriptorSupplier
      extends MemoryStoreServiceBaseDescriptorSupplier
      implements io.grpc.protobuf.ProtoMethodDescriptorSupplier {
    private final java.lang.String methodName;

    MemoryStoreServiceMethodDescriptorSupplier(java.lang.String methodName) {
      this.methodName = methodName;
    }

    @java.lang.Override
    public com.google.protobuf.Descriptors.MethodDescriptor getMethodDescriptor() {
      return getServiceDescriptor().findMethodByName(methodName);
    }
  }

  private static volatile io.grpc.ServiceDescriptor serviceDescriptor;

  public static io.grpc.ServiceDescriptor getServiceDescriptor() {
    io.grpc.ServiceDescriptor result = serviceDescriptor;
    if (result == null) {
      synchronized (MemoryStoreServiceGrpc.class) {
        result = serviceDescriptor;
        if (result == null) {
          serviceDescriptor = result = io.grpc.ServiceDescriptor.newBuilder(SERVICE_NAME)
              .setSchemaDescriptor(new MemoryStoreServiceFileDescriptorSupplier())
              .addMethod(getGetOrCreateDefaultStoreMethod())
              .addMethod(getCreateStoreMethod())
              .addMethod(getGetStoreMethod())
              .addMethod(getListStoresMethod())
              .addMethod(getUpdateStoreMethod())
              .addMethod(getDeleteStoreMethod())
              .addMethod(getRememberMethod())
              .addMethod(getBatchRememberMethod())
              .addMethod(getGetMemoryMethod())
              .addMethod(getGetImageMethod())
              .addMethod(getListMemoriesMethod())
              .addMethod(getRecallMethod())
              .addMethod(getForgetMethod())
              .addMethod(getCountActiveMethod())
              .addMethod(getGetHistoryMethod())
              .addMethod(getRenewMemoriesMethod())
              .addMethod(getListPathsMethod())
              .build();
        }
      }
    }
    return result;
  }
}
