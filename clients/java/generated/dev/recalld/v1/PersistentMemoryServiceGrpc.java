package dev.recalld.v1;

import static io.grpc.MethodDescriptor.generateFullMethodName;

/**
 * <pre>
 * Every message of a conversation, in one ordered log for each session. A
 * session exists from its first write; reading an unknown one gives nothing.
 * </pre>
 */
@io.grpc.stub.annotations.GrpcGenerated
public final class PersistentMemoryServiceGrpc {

  private PersistentMemoryServiceGrpc() {}

  public static final java.lang.String SERVICE_NAME = "recalld.v1.PersistentMemoryService";

  // Static method descriptors that strictly reflect the proto.
  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.PushTurnRequest,
      dev.recalld.v1.PushTurnResponse> getPushTurnMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "PushTurn",
      requestType = dev.recalld.v1.PushTurnRequest.class,
      responseType = dev.recalld.v1.PushTurnResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.PushTurnRequest,
      dev.recalld.v1.PushTurnResponse> getPushTurnMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.PushTurnRequest, dev.recalld.v1.PushTurnResponse> getPushTurnMethod;
    if ((getPushTurnMethod = PersistentMemoryServiceGrpc.getPushTurnMethod) == null) {
      synchronized (PersistentMemoryServiceGrpc.class) {
        if ((getPushTurnMethod = PersistentMemoryServiceGrpc.getPushTurnMethod) == null) {
          PersistentMemoryServiceGrpc.getPushTurnMethod = getPushTurnMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.PushTurnRequest, dev.recalld.v1.PushTurnResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "PushTurn"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.PushTurnRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.PushTurnResponse.getDefaultInstance()))
              .setSchemaDescriptor(new PersistentMemoryServiceMethodDescriptorSupplier("PushTurn"))
              .build();
        }
      }
    }
    return getPushTurnMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.IngestRequest,
      dev.recalld.v1.IngestResponse> getIngestMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Ingest",
      requestType = dev.recalld.v1.IngestRequest.class,
      responseType = dev.recalld.v1.IngestResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.IngestRequest,
      dev.recalld.v1.IngestResponse> getIngestMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.IngestRequest, dev.recalld.v1.IngestResponse> getIngestMethod;
    if ((getIngestMethod = PersistentMemoryServiceGrpc.getIngestMethod) == null) {
      synchronized (PersistentMemoryServiceGrpc.class) {
        if ((getIngestMethod = PersistentMemoryServiceGrpc.getIngestMethod) == null) {
          PersistentMemoryServiceGrpc.getIngestMethod = getIngestMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.IngestRequest, dev.recalld.v1.IngestResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Ingest"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.IngestRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.IngestResponse.getDefaultInstance()))
              .setSchemaDescriptor(new PersistentMemoryServiceMethodDescriptorSupplier("Ingest"))
              .build();
        }
      }
    }
    return getIngestMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.HydrateRequest,
      dev.recalld.v1.HydrateResponse> getHydrateMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Hydrate",
      requestType = dev.recalld.v1.HydrateRequest.class,
      responseType = dev.recalld.v1.HydrateResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.HydrateRequest,
      dev.recalld.v1.HydrateResponse> getHydrateMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.HydrateRequest, dev.recalld.v1.HydrateResponse> getHydrateMethod;
    if ((getHydrateMethod = PersistentMemoryServiceGrpc.getHydrateMethod) == null) {
      synchronized (PersistentMemoryServiceGrpc.class) {
        if ((getHydrateMethod = PersistentMemoryServiceGrpc.getHydrateMethod) == null) {
          PersistentMemoryServiceGrpc.getHydrateMethod = getHydrateMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.HydrateRequest, dev.recalld.v1.HydrateResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Hydrate"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.HydrateRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.HydrateResponse.getDefaultInstance()))
              .setSchemaDescriptor(new PersistentMemoryServiceMethodDescriptorSupplier("Hydrate"))
              .build();
        }
      }
    }
    return getHydrateMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.PopMessageRequest,
      dev.recalld.v1.PopMessageResponse> getPopMessageMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "PopMessage",
      requestType = dev.recalld.v1.PopMessageRequest.class,
      responseType = dev.recalld.v1.PopMessageResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.PopMessageRequest,
      dev.recalld.v1.PopMessageResponse> getPopMessageMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.PopMessageRequest, dev.recalld.v1.PopMessageResponse> getPopMessageMethod;
    if ((getPopMessageMethod = PersistentMemoryServiceGrpc.getPopMessageMethod) == null) {
      synchronized (PersistentMemoryServiceGrpc.class) {
        if ((getPopMessageMethod = PersistentMemoryServiceGrpc.getPopMessageMethod) == null) {
          PersistentMemoryServiceGrpc.getPopMessageMethod = getPopMessageMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.PopMessageRequest, dev.recalld.v1.PopMessageResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "PopMessage"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.PopMessageRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.PopMessageResponse.getDefaultInstance()))
              .setSchemaDescriptor(new PersistentMemoryServiceMethodDescriptorSupplier("PopMessage"))
              .build();
        }
      }
    }
    return getPopMessageMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.ClearRequest,
      dev.recalld.v1.ClearResponse> getClearMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Clear",
      requestType = dev.recalld.v1.ClearRequest.class,
      responseType = dev.recalld.v1.ClearResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.ClearRequest,
      dev.recalld.v1.ClearResponse> getClearMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.ClearRequest, dev.recalld.v1.ClearResponse> getClearMethod;
    if ((getClearMethod = PersistentMemoryServiceGrpc.getClearMethod) == null) {
      synchronized (PersistentMemoryServiceGrpc.class) {
        if ((getClearMethod = PersistentMemoryServiceGrpc.getClearMethod) == null) {
          PersistentMemoryServiceGrpc.getClearMethod = getClearMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.ClearRequest, dev.recalld.v1.ClearResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Clear"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ClearRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ClearResponse.getDefaultInstance()))
              .setSchemaDescriptor(new PersistentMemoryServiceMethodDescriptorSupplier("Clear"))
              .build();
        }
      }
    }
    return getClearMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.ListSessionsRequest,
      dev.recalld.v1.ListSessionsResponse> getListSessionsMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "ListSessions",
      requestType = dev.recalld.v1.ListSessionsRequest.class,
      responseType = dev.recalld.v1.ListSessionsResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.ListSessionsRequest,
      dev.recalld.v1.ListSessionsResponse> getListSessionsMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.ListSessionsRequest, dev.recalld.v1.ListSessionsResponse> getListSessionsMethod;
    if ((getListSessionsMethod = PersistentMemoryServiceGrpc.getListSessionsMethod) == null) {
      synchronized (PersistentMemoryServiceGrpc.class) {
        if ((getListSessionsMethod = PersistentMemoryServiceGrpc.getListSessionsMethod) == null) {
          PersistentMemoryServiceGrpc.getListSessionsMethod = getListSessionsMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.ListSessionsRequest, dev.recalld.v1.ListSessionsResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "ListSessions"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ListSessionsRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ListSessionsResponse.getDefaultInstance()))
              .setSchemaDescriptor(new PersistentMemoryServiceMethodDescriptorSupplier("ListSessions"))
              .build();
        }
      }
    }
    return getListSessionsMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetStatsRequest,
      dev.recalld.v1.GetStatsResponse> getGetStatsMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetStats",
      requestType = dev.recalld.v1.GetStatsRequest.class,
      responseType = dev.recalld.v1.GetStatsResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetStatsRequest,
      dev.recalld.v1.GetStatsResponse> getGetStatsMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetStatsRequest, dev.recalld.v1.GetStatsResponse> getGetStatsMethod;
    if ((getGetStatsMethod = PersistentMemoryServiceGrpc.getGetStatsMethod) == null) {
      synchronized (PersistentMemoryServiceGrpc.class) {
        if ((getGetStatsMethod = PersistentMemoryServiceGrpc.getGetStatsMethod) == null) {
          PersistentMemoryServiceGrpc.getGetStatsMethod = getGetStatsMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetStatsRequest, dev.recalld.v1.GetStatsResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetStats"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetStatsRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetStatsResponse.getDefaultInstance()))
              .setSchemaDescriptor(new PersistentMemoryServiceMethodDescriptorSupplier("GetStats"))
              .build();
        }
      }
    }
    return getGetStatsMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.FlushRequest,
      dev.recalld.v1.FlushResponse> getFlushMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Flush",
      requestType = dev.recalld.v1.FlushRequest.class,
      responseType = dev.recalld.v1.FlushResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.FlushRequest,
      dev.recalld.v1.FlushResponse> getFlushMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.FlushRequest, dev.recalld.v1.FlushResponse> getFlushMethod;
    if ((getFlushMethod = PersistentMemoryServiceGrpc.getFlushMethod) == null) {
      synchronized (PersistentMemoryServiceGrpc.class) {
        if ((getFlushMethod = PersistentMemoryServiceGrpc.getFlushMethod) == null) {
          PersistentMemoryServiceGrpc.getFlushMethod = getFlushMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.FlushRequest, dev.recalld.v1.FlushResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Flush"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.FlushRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.FlushResponse.getDefaultInstance()))
              .setSchemaDescriptor(new PersistentMemoryServiceMethodDescriptorSupplier("Flush"))
              .build();
        }
      }
    }
    return getFlushMethod;
  }

  /**
   * Creates a new async stub that supports all call types for the service
   */
  public static PersistentMemoryServiceStub newStub(io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<PersistentMemoryServiceStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<PersistentMemoryServiceStub>() {
        @java.lang.Override
        public PersistentMemoryServiceStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new PersistentMemoryServiceStub(channel, callOptions);
        }
      };
    return PersistentMemoryServiceStub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports all types of calls on the service
   */
  public static PersistentMemoryServiceBlockingV2Stub newBlockingV2Stub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<PersistentMemoryServiceBlockingV2Stub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<PersistentMemoryServiceBlockingV2Stub>() {
        @java.lang.Override
        public PersistentMemoryServiceBlockingV2Stub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new PersistentMemoryServiceBlockingV2Stub(channel, callOptions);
        }
      };
    return PersistentMemoryServiceBlockingV2Stub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports unary and streaming output calls on the service
   */
  public static PersistentMemoryServiceBlockingStub newBlockingStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<PersistentMemoryServiceBlockingStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<PersistentMemoryServiceBlockingStub>() {
        @java.lang.Override
        public PersistentMemoryServiceBlockingStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new PersistentMemoryServiceBlockingStub(channel, callOptions);
        }
      };
    return PersistentMemoryServiceBlockingStub.newStub(factory, channel);
  }

  /**
   * Creates a new ListenableFuture-style stub that supports unary calls on the service
   */
  public static PersistentMemoryServiceFutureStub newFutureStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<PersistentMemoryServiceFutureStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<PersistentMemoryServiceFutureStub>() {
        @java.lang.Override
        public PersistentMemoryServiceFutureStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new PersistentMemoryServiceFutureStub(channel, callOptions);
        }
      };
    return PersistentMemoryServiceFutureStub.newStub(factory, channel);
  }

  /**
   * <pre>
   * Every message of a conversation, in one ordered log for each session. A
   * session exists from its first write; reading an unknown one gives nothing.
   * </pre>
   */
  public interface AsyncService {

    /**
     * <pre>
     * Appends a whole turn atomically. Pushing its id again writes nothing.
     * </pre>
     */
    default void pushTurn(dev.recalld.v1.PushTurnRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.PushTurnResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getPushTurnMethod(), responseObserver);
    }

    /**
     * <pre>
     * Appends messages atomically. A user message that is not a tool result opens
     * a turn, as does a session's first message; any other joins the last turn.
     * </pre>
     */
    default void ingest(dev.recalld.v1.IngestRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.IngestResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getIngestMethod(), responseObserver);
    }

    /**
     * <pre>
     * Streams turns in batches, oldest first, compacted ones included, and always
     * at least one batch.
     * </pre>
     */
    default void hydrate(dev.recalld.v1.HydrateRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.HydrateResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getHydrateMethod(), responseObserver);
    }

    /**
     * <pre>
     * Removes and returns the newest message, dissolving any summary over it.
     * </pre>
     */
    default void popMessage(dev.recalld.v1.PopMessageRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.PopMessageResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getPopMessageMethod(), responseObserver);
    }

    /**
     * <pre>
     * Deletes the session's messages and summaries, and nothing else.
     * </pre>
     */
    default void clear(dev.recalld.v1.ClearRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ClearResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getClearMethod(), responseObserver);
    }

    /**
     * <pre>
     * Lists a user's sessions in an app, in the order they were first written.
     * </pre>
     */
    default void listSessions(dev.recalld.v1.ListSessionsRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ListSessionsResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getListSessionsMethod(), responseObserver);
    }

    /**
     * <pre>
     * Counts what a session holds.
     * </pre>
     */
    default void getStats(dev.recalld.v1.GetStatsRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetStatsResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetStatsMethod(), responseObserver);
    }

    /**
     * <pre>
     * Returns when everything written before the call has been embedded.
     * </pre>
     */
    default void flush(dev.recalld.v1.FlushRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.FlushResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getFlushMethod(), responseObserver);
    }
  }

  /**
   * Base class for the server implementation of the service PersistentMemoryService.
   * <pre>
   * Every message of a conversation, in one ordered log for each session. A
   * session exists from its first write; reading an unknown one gives nothing.
   * </pre>
   */
  public static abstract class PersistentMemoryServiceImplBase
      implements io.grpc.BindableService, AsyncService {

    @java.lang.Override public final io.grpc.ServerServiceDefinition bindService() {
      return PersistentMemoryServiceGrpc.bindService(this);
    }
  }

  /**
   * A stub to allow clients to do asynchronous rpc calls to service PersistentMemoryService.
   * <pre>
   * Every message of a conversation, in one ordered log for each session. A
   * session exists from its first write; reading an unknown one gives nothing.
   * </pre>
   */
  public static final class PersistentMemoryServiceStub
      extends io.grpc.stub.AbstractAsyncStub<PersistentMemoryServiceStub> {
    private PersistentMemoryServiceStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected PersistentMemoryServiceStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new PersistentMemoryServiceStub(channel, callOptions);
    }

    /**
     * <pre>
     * Appends a whole turn atomically. Pushing its id again writes nothing.
     * </pre>
     */
    public void pushTurn(dev.recalld.v1.PushTurnRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.PushTurnResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getPushTurnMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Appends messages atomically. A user message that is not a tool result opens
     * a turn, as does a session's first message; any other joins the last turn.
     * </pre>
     */
    public void ingest(dev.recalld.v1.IngestRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.IngestResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getIngestMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Streams turns in batches, oldest first, compacted ones included, and always
     * at least one batch.
     * </pre>
     */
    public void hydrate(dev.recalld.v1.HydrateRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.HydrateResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncServerStreamingCall(
          getChannel().newCall(getHydrateMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Removes and returns the newest message, dissolving any summary over it.
     * </pre>
     */
    public void popMessage(dev.recalld.v1.PopMessageRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.PopMessageResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getPopMessageMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Deletes the session's messages and summaries, and nothing else.
     * </pre>
     */
    public void clear(dev.recalld.v1.ClearRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ClearResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getClearMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Lists a user's sessions in an app, in the order they were first written.
     * </pre>
     */
    public void listSessions(dev.recalld.v1.ListSessionsRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ListSessionsResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getListSessionsMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Counts what a session holds.
     * </pre>
     */
    public void getStats(dev.recalld.v1.GetStatsRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetStatsResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getGetStatsMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Returns when everything written before the call has been embedded.
     * </pre>
     */
    public void flush(dev.recalld.v1.FlushRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.FlushResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getFlushMethod(), getCallOptions()), request, responseObserver);
    }
  }

  /**
   * A stub to allow clients to do synchronous rpc calls to service PersistentMemoryService.
   * <pre>
   * Every message of a conversation, in one ordered log for each session. A
   * session exists from its first write; reading an unknown one gives nothing.
   * </pre>
   */
  public static final class PersistentMemoryServiceBlockingV2Stub
      extends io.grpc.stub.AbstractBlockingStub<PersistentMemoryServiceBlockingV2Stub> {
    private PersistentMemoryServiceBlockingV2Stub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected PersistentMemoryServiceBlockingV2Stub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new PersistentMemoryServiceBlockingV2Stub(channel, callOptions);
    }

    /**
     * <pre>
     * Appends a whole turn atomically. Pushing its id again writes nothing.
     * </pre>
     */
    public dev.recalld.v1.PushTurnResponse pushTurn(dev.recalld.v1.PushTurnRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getPushTurnMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Appends messages atomically. A user message that is not a tool result opens
     * a turn, as does a session's first message; any other joins the last turn.
     * </pre>
     */
    public dev.recalld.v1.IngestResponse ingest(dev.recalld.v1.IngestRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getIngestMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Streams turns in batches, oldest first, compacted ones included, and always
     * at least one batch.
     * </pre>
     */
    @io.grpc.ExperimentalApi("https://github.com/grpc/grpc-java/issues/10918")
    public io.grpc.stub.BlockingClientCall<?, dev.recalld.v1.HydrateResponse>
        hydrate(dev.recalld.v1.HydrateRequest request) {
      return io.grpc.stub.ClientCalls.blockingV2ServerStreamingCall(
          getChannel(), getHydrateMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Removes and returns the newest message, dissolving any summary over it.
     * </pre>
     */
    public dev.recalld.v1.PopMessageResponse popMessage(dev.recalld.v1.PopMessageRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getPopMessageMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Deletes the session's messages and summaries, and nothing else.
     * </pre>
     */
    public dev.recalld.v1.ClearResponse clear(dev.recalld.v1.ClearRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getClearMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists a user's sessions in an app, in the order they were first written.
     * </pre>
     */
    public dev.recalld.v1.ListSessionsResponse listSessions(dev.recalld.v1.ListSessionsRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getListSessionsMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Counts what a session holds.
     * </pre>
     */
    public dev.recalld.v1.GetStatsResponse getStats(dev.recalld.v1.GetStatsRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getGetStatsMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Returns when everything written before the call has been embedded.
     * </pre>
     */
    public dev.recalld.v1.FlushResponse flush(dev.recalld.v1.FlushRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getFlushMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do limited synchronous rpc calls to service PersistentMemoryService.
   * <pre>
   * Every message of a conversation, in one ordered log for each session. A
   * session exists from its first write; reading an unknown one gives nothing.
   * </pre>
   */
  public static final class PersistentMemoryServiceBlockingStub
      extends io.grpc.stub.AbstractBlockingStub<PersistentMemoryServiceBlockingStub> {
    private PersistentMemoryServiceBlockingStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected PersistentMemoryServiceBlockingStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new PersistentMemoryServiceBlockingStub(channel, callOptions);
    }

    /**
     * <pre>
     * Appends a whole turn atomically. Pushing its id again writes nothing.
     * </pre>
     */
    public dev.recalld.v1.PushTurnResponse pushTurn(dev.recalld.v1.PushTurnRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getPushTurnMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Appends messages atomically. A user message that is not a tool result opens
     * a turn, as does a session's first message; any other joins the last turn.
     * </pre>
     */
    public dev.recalld.v1.IngestResponse ingest(dev.recalld.v1.IngestRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getIngestMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Streams turns in batches, oldest first, compacted ones included, and always
     * at least one batch.
     * </pre>
     */
    public java.util.Iterator<dev.recalld.v1.HydrateResponse> hydrate(
        dev.recalld.v1.HydrateRequest request) {
      return io.grpc.stub.ClientCalls.blockingServerStreamingCall(
          getChannel(), getHydrateMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Removes and returns the newest message, dissolving any summary over it.
     * </pre>
     */
    public dev.recalld.v1.PopMessageResponse popMessage(dev.recalld.v1.PopMessageRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getPopMessageMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Deletes the session's messages and summaries, and nothing else.
     * </pre>
     */
    public dev.recalld.v1.ClearResponse clear(dev.recalld.v1.ClearRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getClearMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Lists a user's sessions in an app, in the order they were first written.
     * </pre>
     */
    public dev.recalld.v1.ListSessionsResponse listSessions(dev.recalld.v1.ListSessionsRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getListSessionsMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Counts what a session holds.
     * </pre>
     */
    public dev.recalld.v1.GetStatsResponse getStats(dev.recalld.v1.GetStatsRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getGetStatsMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Returns when everything written before the call has been embedded.
     * </pre>
     */
    public dev.recalld.v1.FlushResponse flush(dev.recalld.v1.FlushRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getFlushMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do ListenableFuture-style rpc calls to service PersistentMemoryService.
   * <pre>
   * Every message of a conversation, in one ordered log for each session. A
   * session exists from its first write; reading an unknown one gives nothing.
   * </pre>
   */
  public static final class PersistentMemoryServiceFutureStub
      extends io.grpc.stub.AbstractFutureStub<PersistentMemoryServiceFutureStub> {
    private PersistentMemoryServiceFutureStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected PersistentMemoryServiceFutureStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new PersistentMemoryServiceFutureStub(channel, callOptions);
    }

    /**
     * <pre>
     * Appends a whole turn atomically. Pushing its id again writes nothing.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.PushTurnResponse> pushTurn(
        dev.recalld.v1.PushTurnRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getPushTurnMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Appends messages atomically. A user message that is not a tool result opens
     * a turn, as does a session's first message; any other joins the last turn.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.IngestResponse> ingest(
        dev.recalld.v1.IngestRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getIngestMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Removes and returns the newest message, dissolving any summary over it.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.PopMessageResponse> popMessage(
        dev.recalld.v1.PopMessageRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getPopMessageMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Deletes the session's messages and summaries, and nothing else.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.ClearResponse> clear(
        dev.recalld.v1.ClearRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getClearMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Lists a user's sessions in an app, in the order they were first written.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.ListSessionsResponse> listSessions(
        dev.recalld.v1.ListSessionsRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getListSessionsMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Counts what a session holds.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.GetStatsResponse> getStats(
        dev.recalld.v1.GetStatsRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getGetStatsMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Returns when everything written before the call has been embedded.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.FlushResponse> flush(
        dev.recalld.v1.FlushRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getFlushMethod(), getCallOptions()), request);
    }
  }

  private static final int METHODID_PUSH_TURN = 0;
  private static final int METHODID_INGEST = 1;
  private static final int METHODID_HYDRATE = 2;
  private static final int METHODID_POP_MESSAGE = 3;
  private static final int METHODID_CLEAR = 4;
  private static final int METHODID_LIST_SESSIONS = 5;
  private static final int METHODID_GET_STATS = 6;
  private static final int METHODID_FLUSH = 7;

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
        case METHODID_PUSH_TURN:
          serviceImpl.pushTurn((dev.recalld.v1.PushTurnRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.PushTurnResponse>) responseObserver);
          break;
        case METHODID_INGEST:
          serviceImpl.ingest((dev.recalld.v1.IngestRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.IngestResponse>) responseObserver);
          break;
        case METHODID_HYDRATE:
          serviceImpl.hydrate((dev.recalld.v1.HydrateRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.HydrateResponse>) responseObserver);
          break;
        case METHODID_POP_MESSAGE:
          serviceImpl.popMessage((dev.recalld.v1.PopMessageRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.PopMessageResponse>) responseObserver);
          break;
        case METHODID_CLEAR:
          serviceImpl.clear((dev.recalld.v1.ClearRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.ClearResponse>) responseObserver);
          break;
        case METHODID_LIST_SESSIONS:
          serviceImpl.listSessions((dev.recalld.v1.ListSessionsRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.ListSessionsResponse>) responseObserver);
          break;
        case METHODID_GET_STATS:
          serviceImpl.getStats((dev.recalld.v1.GetStatsRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetStatsResponse>) responseObserver);
          break;
        case METHODID_FLUSH:
          serviceImpl.flush((dev.recalld.v1.FlushRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.FlushResponse>) responseObserver);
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
          getPushTurnMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.PushTurnRequest,
              dev.recalld.v1.PushTurnResponse>(
                service, METHODID_PUSH_TURN)))
        .addMethod(
          getIngestMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.IngestRequest,
              dev.recalld.v1.IngestResponse>(
                service, METHODID_INGEST)))
        .addMethod(
          getHydrateMethod(),
          io.grpc.stub.ServerCalls.asyncServerStreamingCall(
            new MethodHandlers<
              dev.recalld.v1.HydrateRequest,
              dev.recalld.v1.HydrateResponse>(
                service, METHODID_HYDRATE)))
        .addMethod(
          getPopMessageMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.PopMessageRequest,
              dev.recalld.v1.PopMessageResponse>(
                service, METHODID_POP_MESSAGE)))
        .addMethod(
          getClearMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.ClearRequest,
              dev.recalld.v1.ClearResponse>(
                service, METHODID_CLEAR)))
        .addMethod(
          getListSessionsMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.ListSessionsRequest,
              dev.recalld.v1.ListSessionsResponse>(
                service, METHODID_LIST_SESSIONS)))
        .addMethod(
          getGetStatsMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.GetStatsRequest,
              dev.recalld.v1.GetStatsResponse>(
                service, METHODID_GET_STATS)))
        .addMethod(
          getFlushMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.FlushRequest,
              dev.recalld.v1.FlushResponse>(
                service, METHODID_FLUSH)))
        .build();
  }

  private static abstract class PersistentMemoryServiceBaseDescriptorSupplier
      implements io.grpc.protobuf.ProtoFileDescriptorSupplier, io.grpc.protobuf.ProtoServiceDescriptorSupplier {
    PersistentMemoryServiceBaseDescriptorSupplier() {}

    @java.lang.Override
    public com.google.protobuf.Descriptors.FileDescriptor getFileDescriptor() {
      return dev.recalld.v1.PersistentMemoryProto.getDescriptor();
    }

    @java.lang.Override
    public com.google.protobuf.Descriptors.ServiceDescriptor getServiceDescriptor() {
      return getFileDescriptor().findServiceByName("PersistentMemoryService");
    }
  }

  private static final class PersistentMemoryServiceFileDescriptorSupplier
      extends PersistentMemoryServiceBaseDescriptorSupplier {
    PersistentMemoryServiceFileDescriptorSupplier() {}
  }

  private static final class PersistentMemoryServiceMethodDescriptorSupplier
      extends PersistentMemoryServiceBaseDescriptorSupplier
      implements io.grpc.protobuf.ProtoMethodDescriptorSupplier {
    private final java.lang.String methodName;

    PersistentMemoryServiceMethodDescriptorSupplier(java.lang.String methodName) {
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
      synchronized (PersistentMemoryServiceGrpc.class) {
        result = serviceDescriptor;
        if (result == null) {
          serviceDescriptor = result = io.grpc.ServiceDescriptor.newBuilder(SERVICE_NAME)
              .setSchemaDescriptor(new PersistentMemoryServiceFileDescriptorSupplier())
              .addMethod(getPushTurnMethod())
              .addMethod(getIngestMethod())
              .addMethod(getHydrateMethod())
              .addMethod(getPopMessageMethod())
              .addMethod(getClearMethod())
              .addMethod(getListSessionsMethod())
              .addMethod(getGetStatsMethod())
              .addMethod(getFlushMethod())
              .build();
        }
      }
    }
    return result;
  }
}
