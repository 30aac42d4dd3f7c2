//! The proxy speaks plain HTTP/2, because a gRPC server always sends a status.

use std::sync::mpsc;

use tokio::net::TcpListener;
use tonic::Status;
use tonic::codegen::http::{HeaderMap, Response};

use crate::{Client, Code, Result, v1};

const EMPTY_REPLY: &[u8] = &[0; 5];

/// Calls a proxy that ends the first attempt as told, and gives each attempt's request.
async fn forget_through(body: &'static [u8], status: Option<Code>) -> (Result<()>, Vec<Vec<u8>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (seen, requests) = mpsc::channel();
    tokio::spawn(async move {
        let (socket, _) = listener.accept().await.unwrap();
        let mut connection = h2::server::handshake(socket).await.unwrap();
        let mut first = Some((body, status));
        while let Some(Ok((request, mut respond))) = connection.accept().await {
            let (body, status) = first.take().unwrap_or((EMPTY_REPLY, Some(Code::Ok)));
            let seen = seen.clone();
            // The connection makes progress only while `accept` is polled.
            tokio::spawn(async move {
                let (mut chunks, mut request) = (request.into_body(), Vec::new());
                while let Some(chunk) = chunks.data().await {
                    request.extend(chunk.unwrap());
                }
                seen.send(request).unwrap();
                let head = Response::builder().header("content-type", "application/grpc");
                let mut reply = respond.send_response(head.body(()).unwrap(), false).unwrap();
                reply.send_data(body.into(), status.is_none()).unwrap();
                if let Some(code) = status {
                    let mut trailers = HeaderMap::new();
                    Status::new(code, "").add_header(&mut trailers).unwrap();
                    reply.send_trailers(trailers).unwrap();
                }
            });
        }
    });
    let client = Client::builder().address(address).build().unwrap();
    let outcome = client.forget(v1::ForgetRequest { id: "m1".into(), ..Default::default() }).await;
    (outcome.map(drop), requests.try_iter().collect())
}

async fn assert_retried(body: &'static [u8]) {
    let (outcome, requests) = forget_through(body, None).await;
    outcome.unwrap();
    assert_eq!(requests.len(), 2);
    assert_eq!(requests[0], requests[1]);
}

#[tokio::test]
async fn a_call_ended_before_the_reply_is_retried() {
    assert_retried(&[]).await;
}

#[tokio::test]
async fn a_call_ended_within_the_reply_is_retried() {
    assert_retried(&[0, 0, 0, 0, 2, 8]).await;
}

#[tokio::test]
async fn a_call_ended_after_the_reply_is_retried() {
    assert_retried(EMPTY_REPLY).await;
}

#[tokio::test]
async fn another_internal_error_is_not_retried() {
    let (outcome, requests) = forget_through(&[], Some(Code::Internal)).await;
    assert_eq!(outcome.unwrap_err().code(), Code::Internal);
    assert_eq!(requests.len(), 1);
}
