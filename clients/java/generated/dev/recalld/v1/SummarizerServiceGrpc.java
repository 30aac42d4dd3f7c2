package dev.recalld.v1;

import static io.grpc.MethodDescriptor.generateFullMethodName;

/**
 * <pre>
 * Turns entries into a summary. recalld serves it with its own summarizer, and
 * calls yours when it is started with `--summarizer grpc`.
 * </pre>
 */
@io.grpc.stub.annotations.GrpcGenerated
public final class SummarizerServiceGrpc {

  private SummarizerServiceGrpc() {}

  public static final java.lang.String SERVICE_NAME = "recalld.v1.SummarizerService";

  // Static method descriptors that strictly reflect the proto.
  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.SummarizeRequest,
      dev.recalld.v1.SummarizeResponse> getSummarizeMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "Summarize",
      requestType = dev.recalld.v1.SummarizeRequest.class,
      responseType = dev.recalld.v1.SummarizeResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.SummarizeRequest,
      dev.recalld.v1.SummarizeResponse> getSummarizeMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.SummarizeRequest, dev.recalld.v1.SummarizeResponse> getSummarizeMethod;
    if ((getSummarizeMethod = SummarizerServiceGrpc.getSummarizeMethod) == null) {
      synchronized (SummarizerServiceGrpc.class) {
        if ((getSummarizeMethod = SummarizerServiceGrpc.getSummarizeMethod) == null) {
          SummarizerServiceGrpc.getSummarizeMethod = getSummarizeMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.SummarizeRequest, dev.recalld.v1.SummarizeResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "Summarize"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.SummarizeRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.SummarizeResponse.getDefaultInstance()))
              .setSchemaDescriptor(new SummarizerServiceMethodDescriptorSupplier("Summarize"))
              .build();
        }
      }
    }
    return getSummarizeMethod;
  }

  private static volatile io.grpc.MethodDescriptor<dev.recalld.v1.GetSummarizerInfoRequest,
      dev.recalld.v1.GetSummarizerInfoResponse> getGetSummarizerInfoMethod;

  @io.grpc.stub.annotations.RpcMethod(
      fullMethodName = SERVICE_NAME + '/' + "GetSummarizerInfo",
      requestType = dev.recalld.v1.GetSummarizerInfoRequest.class,
      responseType = dev.recalld.v1.GetSummarizerInfoResponse.class,
      methodType = io.grpc.MethodDescriptor.MethodType.UNARY)
  public static io.grpc.MethodDescriptor<dev.recalld.v1.GetSummarizerInfoRequest,
      dev.recalld.v1.GetSummarizerInfoResponse> getGetSummarizerInfoMethod() {
    io.grpc.MethodDescriptor<dev.recalld.v1.GetSummarizerInfoRequest, dev.recalld.v1.GetSummarizerInfoResponse> getGetSummarizerInfoMethod;
    if ((getGetSummarizerInfoMethod = SummarizerServiceGrpc.getGetSummarizerInfoMethod) == null) {
      synchronized (SummarizerServiceGrpc.class) {
        if ((getGetSummarizerInfoMethod = SummarizerServiceGrpc.getGetSummarizerInfoMethod) == null) {
          SummarizerServiceGrpc.getGetSummarizerInfoMethod = getGetSummarizerInfoMethod =
              io.grpc.MethodDescriptor.<dev.recalld.v1.GetSummarizerInfoRequest, dev.recalld.v1.GetSummarizerInfoResponse>newBuilder()
              .setType(io.grpc.MethodDescriptor.MethodType.UNARY)
              .setFullMethodName(generateFullMethodName(SERVICE_NAME, "GetSummarizerInfo"))
              .setSampledToLocalTracing(true)
              .setRequestMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetSummarizerInfoRequest.getDefaultInstance()))
              .setResponseMarshaller(io.grpc.protobuf.ProtoUtils.marshaller(
                  dev.recalld.v1.GetSummarizerInfoResponse.getDefaultInstance()))
              .setSchemaDescriptor(new SummarizerServiceMethodDescriptorSupplier("GetSummarizerInfo"))
              .build();
        }
      }
    }
    return getGetSummarizerInfoMethod;
  }

  /**
   * Creates a new async stub that supports all call types for the service
   */
  public static SummarizerServiceStub newStub(io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<SummarizerServiceStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<SummarizerServiceStub>() {
        @java.lang.Override
        public SummarizerServiceStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new SummarizerServiceStub(channel, callOptions);
        }
      };
    return SummarizerServiceStub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports all types of calls on the service
   */
  public static SummarizerServiceBlockingV2Stub newBlockingV2Stub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<SummarizerServiceBlockingV2Stub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<SummarizerServiceBlockingV2Stub>() {
        @java.lang.Override
        public SummarizerServiceBlockingV2Stub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new SummarizerServiceBlockingV2Stub(channel, callOptions);
        }
      };
    return SummarizerServiceBlockingV2Stub.newStub(factory, channel);
  }

  /**
   * Creates a new blocking-style stub that supports unary and streaming output calls on the service
   */
  public static SummarizerServiceBlockingStub newBlockingStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<SummarizerServiceBlockingStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<SummarizerServiceBlockingStub>() {
        @java.lang.Override
        public SummarizerServiceBlockingStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new SummarizerServiceBlockingStub(channel, callOptions);
        }
      };
    return SummarizerServiceBlockingStub.newStub(factory, channel);
  }

  /**
   * Creates a new ListenableFuture-style stub that supports unary calls on the service
   */
  public static SummarizerServiceFutureStub newFutureStub(
      io.grpc.Channel channel) {
    io.grpc.stub.AbstractStub.StubFactory<SummarizerServiceFutureStub> factory =
      new io.grpc.stub.AbstractStub.StubFactory<SummarizerServiceFutureStub>() {
        @java.lang.Override
        public SummarizerServiceFutureStub newStub(io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
          return new SummarizerServiceFutureStub(channel, callOptions);
        }
      };
    return SummarizerServiceFutureStub.newStub(factory, channel);
  }

  /**
   * <pre>
   * Turns entries into a summary. recalld serves it with its own summarizer, and
   * calls yours when it is started with `--summarizer grpc`.
   * </pre>
   */
  public interface AsyncService {

    /**
     * <pre>
     * Summarizes entries. It stores nothing.
     * </pre>
     */
    default void summarize(dev.recalld.v1.SummarizeRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.SummarizeResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getSummarizeMethod(), responseObserver);
    }

    /**
     * <pre>
     * Says which summarizer this is.
     * </pre>
     */
    default void getSummarizerInfo(dev.recalld.v1.GetSummarizerInfoRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetSummarizerInfoResponse> responseObserver) {
      io.grpc.stub.ServerCalls.asyncUnimplementedUnaryCall(getGetSummarizerInfoMethod(), responseObserver);
    }
  }

  /**
   * Base class for the server implementation of the service SummarizerService.
   * <pre>
   * Turns entries into a summary. recalld serves it with its own summarizer, and
   * calls yours when it is started with `--summarizer grpc`.
   * </pre>
   */
  public static abstract class SummarizerServiceImplBase
      implements io.grpc.BindableService, AsyncService {

    @java.lang.Override public final io.grpc.ServerServiceDefinition bindService() {
      return SummarizerServiceGrpc.bindService(this);
    }
  }

  /**
   * A stub to allow clients to do asynchronous rpc calls to service SummarizerService.
   * <pre>
   * Turns entries into a summary. recalld serves it with its own summarizer, and
   * calls yours when it is started with `--summarizer grpc`.
   * </pre>
   */
  public static final class SummarizerServiceStub
      extends io.grpc.stub.AbstractAsyncStub<SummarizerServiceStub> {
    private SummarizerServiceStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected SummarizerServiceStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new SummarizerServiceStub(channel, callOptions);
    }

    /**
     * <pre>
     * Summarizes entries. It stores nothing.
     * </pre>
     */
    public void summarize(dev.recalld.v1.SummarizeRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.SummarizeResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getSummarizeMethod(), getCallOptions()), request, responseObserver);
    }

    /**
     * <pre>
     * Says which summarizer this is.
     * </pre>
     */
    public void getSummarizerInfo(dev.recalld.v1.GetSummarizerInfoRequest request,
        io.grpc.stub.StreamObserver<dev.recalld.v1.GetSummarizerInfoResponse> responseObserver) {
      io.grpc.stub.ClientCalls.asyncUnaryCall(
          getChannel().newCall(getGetSummarizerInfoMethod(), getCallOptions()), request, responseObserver);
    }
  }

  /**
   * A stub to allow clients to do synchronous rpc calls to service SummarizerService.
   * <pre>
   * Turns entries into a summary. recalld serves it with its own summarizer, and
   * calls yours when it is started with `--summarizer grpc`.
   * </pre>
   */
  public static final class SummarizerServiceBlockingV2Stub
      extends io.grpc.stub.AbstractBlockingStub<SummarizerServiceBlockingV2Stub> {
    private SummarizerServiceBlockingV2Stub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected SummarizerServiceBlockingV2Stub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new SummarizerServiceBlockingV2Stub(channel, callOptions);
    }

    /**
     * <pre>
     * Summarizes entries. It stores nothing.
     * </pre>
     */
    public dev.recalld.v1.SummarizeResponse summarize(dev.recalld.v1.SummarizeRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getSummarizeMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Says which summarizer this is.
     * </pre>
     */
    public dev.recalld.v1.GetSummarizerInfoResponse getSummarizerInfo(dev.recalld.v1.GetSummarizerInfoRequest request) throws io.grpc.StatusException {
      return io.grpc.stub.ClientCalls.blockingV2UnaryCall(
          getChannel(), getGetSummarizerInfoMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do limited synchronous rpc calls to service SummarizerService.
   * <pre>
   * Turns entries into a summary. recalld serves it with its own summarizer, and
   * calls yours when it is started with `--summarizer grpc`.
   * </pre>
   */
  public static final class SummarizerServiceBlockingStub
      extends io.grpc.stub.AbstractBlockingStub<SummarizerServiceBlockingStub> {
    private SummarizerServiceBlockingStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected SummarizerServiceBlockingStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new SummarizerServiceBlockingStub(channel, callOptions);
    }

    /**
     * <pre>
     * Summarizes entries. It stores nothing.
     * </pre>
     */
    public dev.recalld.v1.SummarizeResponse summarize(dev.recalld.v1.SummarizeRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getSummarizeMethod(), getCallOptions(), request);
    }

    /**
     * <pre>
     * Says which summarizer this is.
     * </pre>
     */
    public dev.recalld.v1.GetSummarizerInfoResponse getSummarizerInfo(dev.recalld.v1.GetSummarizerInfoRequest request) {
      return io.grpc.stub.ClientCalls.blockingUnaryCall(
          getChannel(), getGetSummarizerInfoMethod(), getCallOptions(), request);
    }
  }

  /**
   * A stub to allow clients to do ListenableFuture-style rpc calls to service SummarizerService.
   * <pre>
   * Turns entries into a summary. recalld serves it with its own summarizer, and
   * calls yours when it is started with `--summarizer grpc`.
   * </pre>
   */
  public static final class SummarizerServiceFutureStub
      extends io.grpc.stub.AbstractFutureStub<SummarizerServiceFutureStub> {
    private SummarizerServiceFutureStub(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      super(channel, callOptions);
    }

    @java.lang.Override
    protected SummarizerServiceFutureStub build(
        io.grpc.Channel channel, io.grpc.CallOptions callOptions) {
      return new SummarizerServiceFutureStub(channel, callOptions);
    }

    /**
     * <pre>
     * Summarizes entries. It stores nothing.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.SummarizeResponse> summarize(
        dev.recalld.v1.SummarizeRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getSummarizeMethod(), getCallOptions()), request);
    }

    /**
     * <pre>
     * Says which summarizer this is.
     * </pre>
     */
    public com.google.common.util.concurrent.ListenableFuture<dev.recalld.v1.GetSummarizerInfoResponse> getSummarizerInfo(
        dev.recalld.v1.GetSummarizerInfoRequest request) {
      return io.grpc.stub.ClientCalls.futureUnaryCall(
          getChannel().newCall(getGetSummarizerInfoMethod(), getCallOptions()), request);
    }
  }

  private static final int METHODID_SUMMARIZE = 0;
  private static final int METHODID_GET_SUMMARIZER_INFO = 1;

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
        case METHODID_SUMMARIZE:
          serviceImpl.summarize((dev.recalld.v1.SummarizeRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.SummarizeResponse>) responseObserver);
          break;
        case METHODID_GET_SUMMARIZER_INFO:
          serviceImpl.getSummarizerInfo((dev.recalld.v1.GetSummarizerInfoRequest) request,
              (io.grpc.stub.StreamObserver<dev.recalld.v1.GetSummarizerInfoResponse>) responseObserver);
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
          getSummarizeMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.SummarizeRequest,
              dev.recalld.v1.SummarizeResponse>(
                service, METHODID_SUMMARIZE)))
        .addMethod(
          getGetSummarizerInfoMethod(),
          io.grpc.stub.ServerCalls.asyncUnaryCall(
            new MethodHandlers<
              dev.recalld.v1.GetSummarizerInfoRequest,
              dev.recalld.v1.GetSummarizerInfoResponse>(
                service, METHODID_GET_SUMMARIZER_INFO)))
        .build();
  }

  private static abstract class SummarizerServiceBaseDescriptorSupplier
      implements io.grpc.protobuf.ProtoFileDescriptorSupplier, io.grpc.protobuf.ProtoServiceDescriptorSupplier {
    SummarizerServiceBaseDescriptorSupplier() {}

    @java.lang.Override
    public com.google.protobuf.Descriptors.FileDescriptor getFileDescriptor() {
      return dev.recalld.v1.SummarizerProto.getDescriptor();
    }

    @java.lang.Override
    public com.google.protobuf.Descriptors.ServiceDescriptor getServiceDescriptor() {
      return getFileDescriptor().findServiceByName("SummarizerService");
    }
  }

  private static final class SummarizerServiceFileDescriptorSupplier
      extends SummarizerServiceBaseDescriptorSupplier {
    SummarizerServiceFileDescriptorSupplier() {}
  }

  private static final class SummarizerServiceMethodDescriptorSupplier
      extends SummarizerServiceBaseDescriptorSupplier
      implements io.grpc.protobuf.ProtoMethodDescriptorSupplier {
    private final java.lang.String methodName;

    SummarizerServiceMethodDescriptorSupplier(java.lang.String methodName) {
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
      synchronized (SummarizerServiceGrpc.class) {
        result = serviceDescriptor;
        if (result == null) {
          serviceDescriptor = result = io.grpc.ServiceDescriptor.newBuilder(SERVICE_NAME)
              .setSchemaDescriptor(new SummarizerServiceFileDescriptorSupplier())
              .addMethod(getSummarizeMethod())
              .addMethod(getGetSummarizerInfoMethod())
              .build();
        }
      }
    }
    return result;
  }
}
