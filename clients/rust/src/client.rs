//! A client's settings, and the one place that builds a channel.

use std::time::Duration;
use std::{env, fmt};

use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};

use crate::error::root;
use crate::rpc::Defaults;
use crate::{Error, Result, Tls};

const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
/// The server drops a connection that pings more often.
const LEAST_KEEPALIVE: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A channel that sends the API key, for the generated stubs in [`crate::v1`].
pub type Transport = InterceptedService<Channel, Bearer>;

/// Adds the API key to each call.
#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Bearer {
    fn new(api_key: &str) -> Result<Self> {
        let api_key = api_key.trim();
        let mut header = AsciiMetadataValue::try_from(format!("Bearer {api_key}"))
            .ok()
            .filter(|_| api_key.bytes().all(|byte| matches!(byte, b' '..=b'~')))
            .ok_or_else(|| Error::invalid("api_key", "must be printable ASCII"))?;
        header.set_sensitive(true);
        Ok(Self((!api_key.is_empty()).then_some(header)))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

/// A connection to recalld. Clones are cheap, and share it.
///
/// Each call fills in the client's org and app where the request names none, gives a write a
/// request id, and retries while the server is unavailable or asks for a pause.
#[derive(Clone)]
pub struct Client {
    channel: Channel,
    bearer: Bearer,
    pub(crate) address: String,
    pub(crate) defaults: Defaults,
    pub(crate) timeout: Duration,
    pub(crate) retry_timeout: Duration,
    pub(crate) max_message_bytes: usize,
}

impl Client {
    /// Starts from the defaults, `RECALLD_ADDRESS` and `RECALLD_API_KEY`.
    pub fn builder() -> ClientBuilder {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        ClientBuilder {
            address: variable("RECALLD_ADDRESS").unwrap_or(DEFAULT_ADDRESS.into()),
            api_key: variable("RECALLD_API_KEY").unwrap_or_default(),
            defaults: Defaults::default(),
            tls: None,
            timeout: Duration::from_secs(60),
            retry_timeout: Duration::from_secs(30),
            max_message_bytes: 64 << 20,
            keepalive: Duration::from_secs(30),
        }
    }

    /// A client on the same connection with another API key.
    pub fn with_api_key(&self, api_key: &str) -> Result<Self> {
        Ok(Self { bearer: Bearer::new(api_key)?, ..self.clone() })
    }

    /// A client on the same connection with another default org.
    pub fn with_org_id(&self, org_id: impl Into<String>) -> Self {
        let mut other = self.clone();
        other.defaults.org_id = org_id.into();
        other
    }

    /// A client on the same connection with another [`ClientBuilder::timeout`].
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// A client on the same connection with another [`ClientBuilder::retry_timeout`].
    pub fn with_retry_timeout(&self, retry_timeout: Duration) -> Self {
        Self { retry_timeout, ..self.clone() }
    }

    /// The connection and API key for a generated stub, without defaults, deadlines or retries.
    pub fn transport(&self) -> Transport {
        InterceptedService::new(self.channel.clone(), self.bearer.clone())
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("address", &self.address)
            .field("org_id", &self.defaults.org_id)
            .finish_non_exhaustive()
    }
}

/// The settings of a [`Client`].
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    address: String,
    api_key: String,
    defaults: Defaults,
    tls: Option<Tls>,
    timeout: Duration,
    retry_timeout: Duration,
    max_message_bytes: usize,
    keepalive: Duration,
}

impl ClientBuilder {
    /// `host:port`. The default is `RECALLD_ADDRESS`, or `127.0.0.1:50051`.
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.address = address.into();
        self
    }

    /// Sent as a bearer token, also without TLS. The default is `RECALLD_API_KEY`, if set.
    pub fn api_key(mut self, api_key: impl Into<String>) -> Self {
        self.api_key = api_key.into();
        self
    }

    /// The org of requests that name none. Empty: the key's org, or "default" with auth off.
    pub fn org_id(mut self, org_id: impl Into<String>) -> Self {
        self.defaults.org_id = org_id.into();
        self
    }

    /// The app of sessions that name none. Empty: "default".
    pub fn app_name(mut self, app_name: impl Into<String>) -> Self {
        self.defaults.app_name = app_name.into();
        self
    }

    /// Connects with TLS.
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// The time for a call with its retries; for a stream, for each page or batch (60 s).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long to keep retrying after a call first fails (30 s). Zero: never retry.
    pub fn retry_timeout(mut self, retry_timeout: Duration) -> Self {
        self.retry_timeout = retry_timeout;
        self
    }

    /// The largest message to send or receive (64 MiB).
    pub fn max_message_bytes(mut self, bytes: usize) -> Self {
        self.max_message_bytes = bytes;
        self
    }

    /// The time between pings while a call is open (30 s); at least 10 s.
    pub fn keepalive(mut self, keepalive: Duration) -> Self {
        self.keepalive = keepalive;
        self
    }

    /// Makes the client, which connects on its first call. It needs a running Tokio runtime.
    pub fn build(self) -> Result<Client> {
        if self.timeout.is_zero() {
            return Err(Error::invalid("timeout", "must be positive"));
        }
        if self.max_message_bytes == 0 {
            return Err(Error::invalid("max_message_bytes", "must be positive"));
        }
        if self.keepalive < LEAST_KEEPALIVE {
            let problem = format!("must be at least {LEAST_KEEPALIVE:?}, got {:?}", self.keepalive);
            return Err(Error::invalid("keepalive", problem));
        }
        let (bearer, endpoint) = (Bearer::new(&self.api_key)?, self.endpoint()?);
        if tokio::runtime::Handle::try_current().is_err() {
            let problem = "a client must be built inside a Tokio runtime";
            return Err(Error::new(Code::FailedPrecondition, problem));
        }
        Ok(Client {
            channel: endpoint.connect_lazy(),
            bearer,
            address: self.address,
            defaults: self.defaults,
            timeout: self.timeout,
            retry_timeout: self.retry_timeout,
            max_message_bytes: self.max_message_bytes,
        })
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let address = &self.address;
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .and_then(|endpoint| endpoint.user_agent("recalld-rust"))
            .ok()
            .filter(|endpoint| endpoint.uri().port().is_some() && !address.contains('/'))
            .ok_or_else(|| {
                Error::invalid("address", format!("must be host:port, got {address:?}"))
            })?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(self.keepalive)
            .keep_alive_timeout(PING_TIMEOUT);
        let Some(tls) = &self.tls else {
            return Ok(endpoint);
        };
        let config = tls.config(endpoint.uri().host().unwrap_or_default())?;
        endpoint
            .tls_config(config.timeout(CONNECT_TIMEOUT))
            .map_err(|error| Error::invalid("tls", format!("can't be used: {}", root(&error))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn bad_settings_are_refused_by_name() {
        let good = || Client::builder().address("localhost:1").api_key("");
        assert!(good().build().is_ok());
        let broken = "-----BEGIN SOMETHING-----";
        for (field, builder) in [
            ("address", good().address("http://localhost:1")),
            ("address", good().address("localhost")),
            ("api_key", good().api_key("clé")),
            ("timeout", good().timeout(Duration::ZERO)),
            ("max_message_bytes", good().max_message_bytes(0)),
            ("keepalive", good().keepalive(Duration::from_secs(9))),
            ("tls.ca", good().tls(Tls::new().ca("ca.pem"))),
            ("tls", good().tls(Tls::new().ca(broken).identity(broken, broken))),
        ] {
            assert_eq!(builder.build().unwrap_err().details()["field"], field);
        }
    }
}
