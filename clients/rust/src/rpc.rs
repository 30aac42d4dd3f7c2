//! Sends any request: its defaults, one attempt, and attempts until one succeeds.

use std::time::Duration;

use futures_util::{Stream, stream};
use prost::Message;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Code, Request, Streaming};
use tonic_prost::ProstCodec;
use uuid::Uuid;

use crate::retry::Attempts;
use crate::{Client, Error, Result, v1};

/// A request, and the RPC that takes it.
pub(crate) trait Rpc: Message + Clone + 'static {
    type Reply: Message + Default + 'static;
    const PATH: &str;

    /// Sets the fields that the caller may leave to the client.
    fn fill(&mut self, _: &Defaults) {}
}

include!("generated/rpcs.rs");

#[derive(Clone, Default)]
pub(crate) struct Defaults {
    pub org_id: String,
    pub app_name: String,
}

impl Defaults {
    fn fill_org_id(&self, org_id: &mut String) {
        if org_id.is_empty() {
            org_id.clone_from(&self.org_id);
        }
    }

    fn fill_scope(&self, scope: &mut Option<v1::Scope>) {
        self.fill_org_id(&mut scope.get_or_insert_default().org_id);
    }

    fn fill_session(&self, session: &mut Option<v1::Session>) {
        let session = session.get_or_insert_default();
        self.fill_org_id(&mut session.org_id);
        if session.app_name.is_empty() {
            session.app_name.clone_from(&self.app_name);
        }
    }

    fn fill_memory(&self, memory: &mut Option<v1::Memory>) {
        self.fill_memories(memory.as_mut_slice());
    }

    fn fill_memories(&self, memories: &mut [v1::Memory]) {
        for source in memories.iter_mut().flat_map(|memory| &mut memory.sources) {
            if source.app_name.is_empty() {
                source.app_name.clone_from(&self.app_name);
            }
        }
    }

    fn fill_include_large_payloads(&self, include: &mut bool) {
        *include = true;
    }

    fn fill_request_id(&self, request_id: &mut String) {
        if request_id.is_empty() {
            *request_id = Uuid::new_v4().to_string();
        }
    }
}

impl Client {
    pub(crate) fn attempts(&self, has_deadline: bool) -> Attempts {
        let timeout = if has_deadline { self.timeout } else { Duration::MAX };
        Attempts::new(timeout, self.retry_timeout)
    }

    /// tonic would report a request that is too large as a broken connection.
    pub(crate) fn check_size(&self, request: &impl Message) -> Result<()> {
        let (size, limit) = (request.encoded_len(), self.max_message_bytes);
        if size <= limit {
            return Ok(());
        }
        let problem = format!("the request has {size} bytes, and max_message_bytes is {limit}");
        Err(Error::new(Code::ResourceExhausted, problem))
    }

    /// Starts one attempt. On the wire, every kind of RPC is a stream each way.
    pub(crate) async fn open<R: Rpc>(
        &self,
        requests: impl Stream<Item = R> + Send + 'static,
        timeout: Option<Duration>,
    ) -> Result<Streaming<R::Reply>> {
        let mut request = Request::new(requests);
        if let Some(timeout) = timeout {
            request.set_timeout(timeout);
        }
        let mut grpc =
            Grpc::new(self.transport()).max_decoding_message_size(self.max_message_bytes);
        let ready = grpc.ready().await;
        ready.map_err(|error| Error::new(Code::Unavailable, error.to_string()))?;
        let path = PathAndQuery::from_static(R::PATH);
        Ok(grpc.streaming(request, path, ProstCodec::default()).await?.into_inner())
    }

    /// One attempt, read to its end.
    pub(crate) async fn exchange<R: Rpc>(
        &self,
        requests: impl Stream<Item = R> + Send + 'static,
        timeout: Option<Duration>,
    ) -> Result<Vec<R::Reply>> {
        let mut replies = self.open(requests, timeout).await?;
        let mut batches = Vec::new();
        while let Some(batch) = replies.message().await? {
            batches.push(batch);
        }
        Ok(batches)
    }

    /// All the batches of one attempt, so that a retry never mixes two answers.
    pub(crate) async fn batches<R: Rpc>(&self, mut request: R) -> Result<Vec<R::Reply>> {
        request.fill(&self.defaults);
        self.check_size(&request)?;
        let mut attempts = self.attempts(true);
        loop {
            let attempt =
                self.exchange(stream::iter([request.clone()]), Some(attempts.time_left()));
            match attempts.in_time(attempt).await {
                Ok(batches) => return Ok(batches),
                Err(error) => attempts.pause_after(error.at(&self.address)).await?,
            }
        }
    }

    pub(crate) async fn call<R: Rpc>(&self, request: R) -> Result<R::Reply> {
        only(self.batches(request).await?)
    }
}

pub(crate) fn only<T>(mut replies: Vec<T>) -> Result<T> {
    replies.pop().ok_or_else(|| Error::new(Code::Internal, "the server sent no reply"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_fill_only_what_is_empty() {
        let defaults = Defaults { org_id: "acme".into(), app_name: "desk".into() };
        let session = Some(v1::Session { app_name: "shop".into(), ..Default::default() });
        let mut request = v1::ClearRequest { session, ..Default::default() };
        request.fill(&defaults);
        let filled = request.clone();
        request.fill(&defaults);
        assert_eq!(request, filled);
        assert_eq!(request.request_id.len(), 36);
        let session = request.session.unwrap();
        assert_eq!((&*session.org_id, &*session.app_name), ("acme", "shop"));
    }
}
