package dev.recalld.v1;

import static io.grpc.MethodDescriptor.generateFullMethodName;

/**
 * <pre>
 * Finds, compacts and renders what sessions hold. A session's active context is
 * its messages and summaries that no summary covers.
 * </pre>
 */
@io.grpc.stub.annotations.GrpcGenerated
public final class ContextServiceGrpc {

  private ContextServiceGrpc() {}

  public static final java.lang.String SERVICE_NAME = "recalld.v1.ContextService";

  // Static method descriptors that strictly reflect the proto.
  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.SearchRequest,
      dev.recalld.v1.SearchResponse> getSearchMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Search",
      requestType = dev.recalld.v1.SearchRequest.class,
      responseType = dev.recalld.v1.SearchResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.SearchRequest,
      dev.recalld.v1.SearchResponse> getSearchMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.SearchRequest, dev.recalld.v1.SearchResponse> getSearchMethod;
    if ((getSearchMethod = ContextServiceGrpc.getSearchMethod) == null) {
      synchronized (ContextServiceGrpc.class) {
        if ((getSearchMethod = ContextServiceGrpc.getSearchMethod) == null) {
          ContextServiceGrpc.getSearchMethod = getSearchMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.SearchRequest, dev.recalld.v1.SearchResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Search"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.SearchRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.SearchResponse.getDefaultInstance()))
              .setSchemaDescriptor(new ContextServiceMethodDescriptorSupplier("Search"))
              .build();
        }
      }
    }
    return getSearchMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetContextRequest,
      dev.recalld.v1.GetContextResponse> getGetContextMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetContext",
      requestType = dev.recalld.v1.GetContextRequest.class,
      responseType = dev.recalld.v1.GetContextResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetContextRequest,
      dev.recalld.v1.GetContextResponse> getGetContextMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetContextRequest, dev.recalld.v1.GetContextResponse> getGetContextMethod;
    if ((getGetContextMethod = ContextServiceGrpc.getGetContextMethod) == null) {
      synchronized (ContextServiceGrpc.class) {
        if ((getGetContextMethod = ContextServiceGrpc.getGetContextMethod) == null) {
          ContextServiceGrpc.getGetContextMethod = getGetContextMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetContextRequest, dev.recalld.v1.GetContextResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetContext"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetContextRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetContextResponse.getDefaultInstance()))
              .setSchemaDescriptor(new ContextServiceMethodDescriptorSupplier("GetContext"))
              .build();
        }
      }
    }
    return getGetContextMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetContextEntriesRequest,
      dev.recalld.v1.GetContextEntriesResponse> getGetContextEntriesMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetContextEntries",
      requestType = dev.recalld.v1.GetContextEntriesRequest.class,
      responseType = dev.recalld.v1.GetContextEntriesResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetContextEntriesRequest,
      dev.recalld.v1.GetContextEntriesResponse> getGetContextEntriesMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetContextEntriesRequest, dev.recalld.v1.GetContextEntriesResponse> getGetContextEntriesMethod;
    if ((getGetContextEntriesMethod = ContextServiceGrpc.getGetContextEntriesMethod) == null) {
      synchronized (ContextServiceGrpc.class) {
        if ((getGetContextEntriesMethod = ContextServiceGrpc.getGetContextEntriesMethod) == null) {
          ContextServiceGrpc.getGetContextEntriesMethod = getGetContextEntriesMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetContextEntriesRequest, dev.recalld.v1.GetContextEntriesResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetContextEntries"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetContextEntriesRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetContextEntriesResponse.getDefaultInstance()))
              .setSchemaDescriptor(new ContextServiceMethodDescriptorSupplier("GetContextEntries"))
              .build();
        }
      }
    }
    return getGetContextEntriesMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.CompactRequest,
      dev.recalld.v1.CompactResponse> getCompactMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Compact",
      requestType = dev.recalld.v1.CompactRequest.class,
      responseType = dev.recalld.v1.CompactResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.CompactRequest,
      dev.recalld.v1.CompactResponse> getCompactMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.CompactRequest, dev.recalld.v1.CompactResponse> getCompactMethod;
    if ((getCompactMethod = ContextServiceGrpc.getCompactMethod) == null) {
      synchronized (ContextServiceGrpc.class) {
        if ((getCompactMethod = ContextServiceGrpc.getCompactMethod) == null) {
          ContextServiceGrpc.getCompactMethod = getCompactMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.CompactRequest, dev.recalld.v1.CompactResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Compact"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.CompactRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.CompactResponse.getDefaultInstance()))
              .setSchemaDescriptor(new ContextServiceMethodDescriptorSupplier("Compact"))
              .build();
        }
      }
    }
    return getCompactMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.ExpandRequest,
      dev.recalld.v1.ExpandResponse> getExpandMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Expand",
      requestType = dev.recalld.v1.ExpandRequest.class,
      responseType = dev.recalld.v1.ExpandResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.ExpandRequest,
      dev.recalld.v1.ExpandResponse> getExpandMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.ExpandRequest, dev.recalld.v1.ExpandResponse> getExpandMethod;
    if ((getExpandMethod = ContextServiceGrpc.getExpandMethod) == null) {
      synchronized (ContextServiceGrpc.class) {
        if ((getExpandMethod = ContextServiceGrpc.getExpandMethod) == null) {
          ContextServiceGrpc.getExpandMethod = getExpandMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.ExpandRequest, dev.recalld.v1.ExpandResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.SERVER_STREAMING)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Expand"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ExpandRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.ExpandResponse.getDefaultInstance()))
              .setSchemaDescriptor(new ContextServiceMethodDescriptorSupplier("Expand"))
              .build();
        }
      }
    }
    return getExpandMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.AssembleContextRequest,
      dev.recalld.v1.AssembleContextResponse> getAssembleContextMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "AssembleContext",
      requestType = dev.recalld.v1.AssembleContextRequest.class,
      responseType = dev.recalld.v1.AssembleContextResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.AssembleContextRequest,
      dev.recalld.v1.AssembleContextResponse> getAssembleContextMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.AssembleContextRequest, dev.recalld.v1.AssembleContextResponse> getAssembleContextMethod;
    if ((getAssembleContextMethod = ContextServiceGrpc.getAssembleContextMethod) == null) {
      synchronized (ContextServiceGrpc.class) {
        if ((getAssembleContextMethod = ContextServiceGrpc.getAssembleContextMethod) == null) {
          ContextServiceGrpc.getAssembleContextMethod = getAssembleContextMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.AssembleContextRequest, dev.recalld.v1.AssembleContextResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "AssembleContext"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.AssembleContextRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.AssembleContextResponse.getDefaultInstance()))
              .setSchemaDescriptor(new ContextServiceMethodDescriptorSupplier("AssembleContext"))
              .build();
        }
      }
    }
    return getAssembleContextMethod;
  }

  /**
   * Creates a new async stub that supports all call types for the service
   */
  public static ContextServiceStub newStub(io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<ContextServiceStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<ContextServiceStub>() {
        @java.lang.Override
        public ContextServiceStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new ContextServiceStub(channel, callOptions);
        }
      };
    return ContextServiceStub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports all types of calls on the service
   */
  public static ContextServiceBlockingV2Stub newBlockingV2Stub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<ContextServiceBlockingV2Stub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<ContextServiceBlockingV2Stub>() {
        @java.lang.Override
        public ContextServiceBlockingV2Stub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new ContextServiceBlockingV2Stub(channel, callOptions);
        }
      };
    return ContextServiceBlockingV2Stub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports unary and streaming output calls on the service
   */
  public static ContextServiceBlockingStub newBlockingStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<ContextServiceBlockingStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<ContextServiceBlockingStub>() {
        @java.lang.Override
        public ContextServiceBlockingStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new ContextServiceBlockingStub(channel, callOptions);
        }
      };
    return ContextServiceBlockingStub.newStub(factory, channel);
  }

  /**
   * Creates a new ListenableFuture-style stub that supports unary calls on the service
   */
  public static ContextServiceFutureStub newFutureStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<ContextServiceFutureStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<ContextServiceFutureStub>() {
        @java.lang.Override
        public ContextServiceFutureStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new ContextServiceFutureStub(channel, callOptions);
        }
      };
    return ContextServiceFutureStub.newStub(factory, channel);
  }

  /**
   * <pre>
   * Finds, compacts and renders what sessions hold. A session's active context is
   * its messages and summaries that no summary covers.
   * </pre>
   */
  public interface AsyncService {

    /**
     * <pre>
     * Ranks messages and summaries. Streams the hits in batches, best first, and
     * always at least one batch.
     * </pre>
     */
    default void search(dev.recalld.v1.SearchRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.SearchResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getSearchMethod(), responseObserver);
    }

    /**
     * <pre>
     * Renders the newest active entries that fit a budget as Markdown.
     * </pre>
     */
    default void getContext(dev.recalld.v1.GetContextRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetContextResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetContextMethod(), responseObserver);
    }

    /**
     * <pre>
     * Streams the entries that `GetContext` would render, oldest first.
     * </pre>
     */
    default void getContextEntries(dev.recalld.v1.GetContextEntriesRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetContextEntriesResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetContextEntriesMethod(), responseObserver);
    }

    /**
     * <pre>
     * Folds old entries into summaries. Nothing is deleted.
     * </pre>
     */
    default void compact(dev.recalld.v1.CompactRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.CompactResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getCompactMethod(), responseObserver);
    }

    /**
     * <pre>
     * Streams the sources of a summary, in order.
     * </pre>
     */
    default void expand(dev.recalld.v1.ExpandRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ExpandResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getExpandMethod(), responseObserver);
    }

    /**
     * <pre>
     * Fits relevant memories, relevant older messages and this session's history
     * into one budget: the call to make before each model call.
     * </pre>
     */
    default void assembleContext(dev.recalld.v1.AssembleContextRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.AssembleContextResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getAssembleContextMethod(), responseObserver);
    }
  }

  /**
   * Base class for the server implementation of the service ContextService.
   * <pre>
   * Finds, compacts and renders what sessions hold. A session's active context is
   * its messages and summaries that no summary covers.
   * </pre>
   */
  public static abstract class ContextServiceImplBase
      implements io.grpc.BindableService, AsyncService {

    @java.lang.Override public final io.grpc.ServerServiceDefinition bindService() {
      return ContextServiceGrpc.bindService(this);
    }
  }

  /**
   * A stub to allow clients to do asynchronous rpc calls to service ContextService.
   * <pre>
   * Finds, compacts and renders what sessions hold. A session's active context is
   * its messages and summaries that no summary covers.
   * </pre>
   */
  public static final class ContextServiceStub
      extends io.grpc.stub.AbstractAsyncStub<ContextServiceStub> {
    private ContextServiceStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected ContextServiceStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new ContextServiceStub(channel, callOptions);
    }

    /**
     * <pre>
     * Ranks messages and summaries. Streams the hits in batches, best first, and
     * always at least one batch.
     * </pre>
     */
    public void search(dev.recalld.v1.SearchRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.SearchResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncServerStreamingCall(
          getChannel().newCall(getSearchMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Renders the newest active entries that fit a budget as Markdown.
     * </pre>
     */
    public void getContext(dev.recalld.v1.GetContextRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetContextResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getGetContextMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Streams the entries that `GetContext` would render, oldest first.
     * </pre>
     */
    public void getContextEntries(dev.recalld.v1.GetContextEntriesRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetContextEntriesResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncServerStreamingCall(
          getChannel().newCall(getGetContextEntriesMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Folds old entries into summaries. Nothing is deleted.
     * </pre>
     */
    public void compact(dev.recalld.v1.CompactRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.CompactResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getCompactMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Streams the sources of a summary, in order.
     * </pre>
     */
    public void expand(dev.recalld.v1.ExpandRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.ExpandResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncServerStreamingCall(
          getChannel().newCall(getExpandMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Fits relevant memories, relevant older messages and this session's history
     * into one budget: the call to make before each model call.
     * </pre>
     */
    public void assembleContext(dev.recalld.v1.AssembleContextRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.AssembleContextResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getAssembleContextMethod(), getCallOptions()), request, responseObserver);
    }
  }

  /**
   * A stub to allow clients to do synchronous rpc calls to service ContextService.
   * <pre>
   * Finds, compacts and renders what sessions hold. A session's active context is
   * its messages and summaries that no summary covers.
   * </pre>
   */
  public static final class ContextServiceBlockingV2Stub
      extends io.grpc.stub.AbstractBlockingStub<ContextServiceBlockingV2Stub> {
    private ContextServiceBlockingV2Stub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected ContextServiceBlockingV2Stub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new ContextServiceBlockingV2Stub(channel, callOptions);
    }

    /**
     * <pre>
     * Ranks messages and summaries. Streams the hits in batches, best first, and
     * always at least one batch.
     * </pre>
     */
    @io.grpc.ExperimentalApi("https://github.com/grpc/grpc-java/issues/10918")
    public io.grpc.stub.BlockingClientCall<?, dev.recalld.v1.SearchResponse>
        search(dev.recalld.v1.SearchRequest request) {
      return io.grpc.stub.ClientCalls.blockingV2ServerStreamingCall(
          getChannel(), getSearchMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Renders the newest active entries that fit a budget as Markdown.
     * </pre>
     */
    public dev.recalld.v1.GetContextResponse getContext(dev.recalld.v1.GetContextRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getGetContextMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Streams the entries that `GetContext` would render, oldest first.
     * </pre>
     */
    @io.grpc.ExperimentalApi("https://github.com/grpc/grpc-java/issues/10918")
    public io.grpc.stub.BlockingClientCall<?, dev.recalld.v1.GetContextEntriesResponse>
        getContextEntries(dev.recalld.v1.GetContextEntriesRequest request) {
      return io.grpc.stub.ClientCalls.blockingV2ServerStreamingCall(
          getChannel(), getGetContextEntriesMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Folds old entries into summaries. Nothing is deleted.
     * </pre>
     */
    public dev.recalld.v1.CompactResponse compact(dev.recalld.v1.CompactRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getCompactMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Streams the sources of a summary, in order.
     * </pre>
     */
    @io.grpc.ExperimentalApi("https://github.com/grpc/grpc-java/issues/10918")
    public io.grpc.stub.BlockingClientCall<?, dev.recalld.v1.ExpandResponse>
        expand(dev.recalld.v1.ExpandRequest request) {
      return io.grpc.stub.ClientCalls.blockingV2ServerStreamingCall(
          getChannel(), getExpandMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Fits relevant memories, relevant older messages and this session's history
     * into one budget: the call to make before each model call.
     * </pre>
     */
    public dev.recalld.v1.AssembleContextResponse assembleContext(dev.recalld.v1.AssembleContextRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getAssembleContextMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do limited synchronous rpc calls to service ContextService.
   * <pre>
   * Finds, compacts and renders what sessions hold. A session's active context is
   * its messages and summaries that no summary covers.
   * </pre>
   */
  public static final class ContextServiceBlockingStub
      extends io.grpc.stub.AbstractBlockingStub<ContextServiceBlockingStub> {
    private ContextServiceBlockingStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected ContextServiceBlockingStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new ContextServiceBlockingStub(channel, callOptions);
    }

    /**
     * <pre>
     * Ranks messages and summaries. Streams the hits in batches, best first, and
     * always at least one batch.
     * </pre>
     */
    public java.util.Iterator<dev.recalld.v1.SearchResponse> search(
        dev.recalld.v1.SearchRequest request) {
      return io.grpc.stub.ClientCalls.blockingServerStreamingCall(
          getChannel(), getSearchMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Renders the newest active entries that fit a budget as Markdown.
     * </pre>
     */
    public dev.recalld.v1.GetContextResponse getContext(dev.recalld.v1.GetContextRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getGetContextMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Streams the entries that `GetContext` would render, oldest first.
     * </pre>
     */
    public java.util.Iterator<dev.recalld.v1.GetContextEntriesResponse> getContextEntries(
        dev.recalld.v1.GetContextEntriesRequest request) {
      return io.grpc.stub.ClientCalls.blockingServerStreamingCall(
          getChannel(), getGetContextEntriesMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Folds old entries into summaries. Nothing is deleted.
     * </pre>
     */
    public dev.recalld.v1.CompactResponse compact(dev.recalld.v1.CompactRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getCompactMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Streams the sources of a summary, in order.
     * </pre>
     */
    public java.util.Iterator<dev.recalld.v1.ExpandResponse> expand(
        dev.recalld.v1.ExpandRequest request) {
      return io.grpc.stub.ClientCalls.blockingServerStreamingCall(
          getChannel(), getExpandMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Fits relevant memories, relevant older messages and this session's history
     * into one budget: the call to make before each model call.
     * </pre>
     */
    public dev.recalld.v1.AssembleContextResponse assembleContext(dev.recalld.v1.AssembleContextRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getAssembleContextMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do ListenableFuture-style rpc calls to service ContextService.
   * <pre>
   * Finds, compacts and renders what sessions hold. A session's active context is
   * its messages and summaries that no summary covers.
   * </pre>
   */
  public static final class ContextServiceFutureStub
      extends io.grpc.stub.AbstractFutureStub<ContextServiceFutureStub> {
    private ContextServiceFutureStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected ContextServiceFutureStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new ContextServiceFutureStub(channel, callOptions);
    }

    /**
     * <pre>
     * Renders the newest active entries that fit a budget as Markdown.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.GetContextResponse> getContext(
        dev.recalld.v1.GetContextRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getGetContextMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Folds old entries into summaries. Nothing is deleted.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.CompactResponse> compact(
        dev.recalld.v1.CompactRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getCompactMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Fits relevant memories, relevant older messages and this session's history
     * into one budget: the call to make before each model call.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.AssembleContextResponse> assembleContext(
        dev.recalld.v1.AssembleContextRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getAssembleContextMethod(), getCallOptions()), request);
    }
  }

  private static final int METHODID_SEARCH = 0;
  private static final int METHODID_GET_CONTEXT = 1;
  private static final int METHODID_GET_CONTEXT_ENTRIES = 2;
  private static final int METHODID_COMPACT = 3;
  private static final int METHODID_EXPAND = 4;
  private static final int METHODID_ASSEMBLE_CONTEXT = 5;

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
        case METHODID_SEARCH:
          serviceImpl.search((dev.recalld.v1.SearchRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.SearchResponse>) responseObserver);
          break;
        case METHODID_GET_CONTEXT:
          serviceImpl.getContext((dev.recalld.v1.GetContextRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetContextResponse>) responseObserver);
          break;
        case METHODID_GET_CONTEXT_ENTRIES:
          serviceImpl.getContextEntries((dev.recalld.v1.GetContextEntriesRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetContextEntriesResponse>) responseObserver);
          break;
        case METHODID_COMPACT:
          serviceImpl.compact((dev.recalld.v1.CompactRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.CompactResponse>) responseObserver);
          break;
        case METHODID_EXPAND:
          serviceImpl.expand((dev.recalld.v1.ExpandRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.ExpandResponse>) responseObserver);
          break;
        case METHODID_ASSEMBLE_CONTEXT:
          serviceImpl.assembleContext((dev.recalld.v1.AssembleContextRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.AssembleContextResponse>) responseObserver);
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
          getSearchMethod(),
          io.grpc.stub.ServerCalls.asyncServerStreamingCall(
            new MethodHandlers<
              dev.recalld.v1.SearchRequest,
              dev.recalld.v1.SearchResponse>(
                service, METHODID_SEARCH)))
        .addMethod(
          getGetContextMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.GetContextRequest,
              dev.recalld.v1.GetContextResponse>(
                service, METHODID_GET_CONTEXT)))
        .addMethod(
          getGetContextEntriesMethod(),
          io.grpc.stub.ServerCalls.asyncServerStreamingCall(
            new MethodHandlers<
              dev.recalld.v1.GetContextEntriesRequest,
              dev.recalld.v1.GetContextEntriesResponse>(
                service, METHODID_GET_CONTEXT_ENTRIES)))
        .addMethod(
          getCompactMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.CompactRequest,
              dev.recalld.v1.CompactResponse>(
                service, METHODID_COMPACT)))
        .addMethod(
          getExpandMethod(),
          io.grpc.stub.ServerCalls.asyncServerStreamingCall(
            new MethodHandlers<
              dev.recalld.v1.ExpandRequest,
              dev.recalld.v1.ExpandResponse>(
                service, METHODID_EXPAND)))
        .addMethod(
          getAssembleContextMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.AssembleContextRequest,
              dev.recalld.v1.AssembleContextResponse>(
                service, METHODID_ASSEMBLE_CONTEXT)))
        .build();
  }

  private static abstract class ContextServiceBaseDescriptorSupplier
      implements io.grpc.protobuf.ProtoFileDescriptorSupplier, io.grpc.protobuf.ProtoServiceDescriptorSupplier {
    ContextServiceBaseDescriptorSupplier() {}

    @java.lang.Override
    public com.google.protobuf.Descriptors.FileDescriptor getFileDescriptor() {
      return dev.recalld.v1.ContextProto.getDescriptor();
    }

    @java.lang.Override
    public com.google.protobuf.Descriptors.ServiceDescriptor getServiceDescriptor() {
      return getFileDescriptor().findServiceByName("ContextService");
    }
  }

  private static final class ContextServiceFileDescriptorSupplier
      extends ContextServiceBaseDescriptorSupplier {
    ContextServiceFileDescriptorSupplier() {}
  }

  private static final class ContextServiceMethodDescriptorSupplier
      extends ContextServiceBaseDescriptorSupplier
      implements io.grpc.protobuf.ProtoMethodDescriptorSupplier {
    private final java.lang.String methodName;

    ContextServiceMethodDescriptorSupplier(java.lang.String methodName) {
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
      synchronized (ContextServiceGrpc.class) {
        result = serviceDescriptor;
        if (result == null) {
          serviceDescriptor = result = io.grpc.ServiceDescriptor.newBuilder(SERVICE_NAME)
              .setSchemaDescriptor(new ContextServiceFileDescriptorSupplier())
              .addMethod(getSearchMethod())
              .addMethod(getGetContextMethod())
              .addMethod(getGetContextEntriesMethod())
              .addMethod(getCompactMethod())
              .addMethod(getExpandMethod())
              .addMethod(getAssembleContextMethod())
              .build();
        }
      }
    }
    return result;
  }
}
