//! Sends HTTP requests, and keeps credentials away from other hosts and out of messages.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{Agent, Proxy, RequestBuilder};
use url::Url;

pub const MAX_REDIRECTS: u32 = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// This limits each read and not the whole body, which may take hours.
const READ_TIMEOUT: Duration = Duration::from_secs(300);

pub type Request = RequestBuilder<WithoutBody>;
pub type Response = ureq::http::Response<ureq::Body>;

/// A resource is a URL with the credentials that give access to it.
pub struct Resource {
    /// The URL holds no user or password.
    url: Url,
    authorization: Option<String>,
}

impl Resource {
    /// Parses `url`. A `bearer_token` takes precedence over a user and a password in it.
    pub fn new(url: &str, bearer_token: Option<&str>) -> Result<Resource> {
        let mut url = Url::parse(url).map_err(|cause| anyhow!("the URL is malformed: {cause}"))?;
        // As a header, unlike in the URL, the password also follows an absolute redirect to the same host.
        let basic = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))))
        });
        // These fail only for a URL that cannot hold credentials.
        let _ = (url.set_username(""), url.set_password(None));
        Ok(Resource { url, authorization: bearer_token.map(|token| format!("Bearer {token}")).or(basic) })
    }

    /// Returns the resource that a `Location` header names, unless it has another scheme, host or port.
    pub fn redirect_within_origin(&self, location: &str) -> Option<Resource> {
        let url = self.url.join(location).ok().filter(|next| next.origin() == self.url.origin())?;
        Some(Resource { url, authorization: self.authorization.clone() })
    }

    /// Prepares a GET request, which follows redirects. The credentials follow only those to the same host.
    pub fn get(&self) -> Request {
        self.authorize(agent(MAX_REDIRECTS).get(self.url.as_str()))
    }

    /// Prepares a HEAD request, which follows no redirect.
    pub fn head(&self) -> Request {
        self.authorize(agent(0).head(self.url.as_str()))
    }

    fn authorize(&self, request: Request) -> Request {
        match &self.authorization {
            Some(value) => request.header("Authorization", value),
            None => request,
        }
    }
}

fn agent(max_redirects: u32) -> Agent {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is a much smaller build than AWS-LC")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
    // Building the proxy again from its address drops the exceptions in `NO_PROXY`, as `docs/fetch.md` says.
    let proxy = Proxy::try_from_env().and_then(|proxy| Proxy::new(&proxy.uri().to_string()).ok());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .max_redirects(max_redirects)
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(READ_TIMEOUT))
        // Ranges and lengths count the bytes as they are sent.
        .accept_encoding("identity");
    config.build().into()
}

/// Returns the value of the header `name`, if the response has it as plain text.
pub fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Describes `error`. Some of ureq's own messages quote a URL or a header, which may hold a signature or a token.
pub fn describe(error: &ureq::Error) -> String {
    match error {
        ureq::Error::StatusCode(status) => format!("the server answers {status}"),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the URL is malformed".to_owned(),
        ureq::Error::Protocol(_) => "the server's answer is malformed".to_owned(),
        ureq::Error::Io(cause) => format!("the connection failed: {cause}"),
        other => other.to_string(),
    }
}
