//! Downloads that go on after a cut connection or a kill, and get their name only when whole.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use ureq::Response;

use super::{Progress, files};

const FORMAT_VERSION: u32 = 1;
/// How many tries in a row may get no further than an earlier one.
const FRUITLESS_TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);

pub struct Download<'a> {
    pub url: &'a str,
    pub bearer_token: Option<&'a str>,
    pub sha256: Option<&'a str>,
}

/// Which version of the server's file a partial file is the start of.
#[derive(PartialEq, Serialize, Deserialize)]
struct Version {
    format_version: u32,
    /// The ETag, or else the time of the last change.
    validator: Option<String>,
    bytes: Option<u64>,
}

impl Download<'_> {
    /// Goes on from the partial file beside `path`, if there is one.
    pub fn save(&self, path: &Path) -> Result<()> {
        let partial = Partial::beside(path);
        let was_whole = partial.is_whole();
        let mut was_pieced = was_whole || self.transfer(&partial)?;
        while let Err(wrong) = self.check(&partial.path) {
            // A fresh download is kept, in case the sum is what was wrong.
            if !std::mem::take(&mut was_pieced) {
                return Err(wrong);
            }
            partial.forget()?;
            self.transfer(&partial)?;
        }
        files::publish(path)?;
        partial.forget()
    }

    /// Compares the file at `path` with the sum, if one is known.
    pub fn check(&self, path: &Path) -> Result<()> {
        let Some(due) = self.sha256 else { return Ok(()) };
        let mut hasher = Sha256::new();
        std::io::copy(&mut fs_err::File::open(path)?, &mut hasher)?;
        let found = format!("{:x}", hasher.finalize());
        ensure!(found.eq_ignore_ascii_case(due), "its SHA-256 is {found} where {due} is due");
        Ok(())
    }

    /// Makes `partial` whole, and tells whether its bytes may come from more than one response.
    fn transfer(&self, partial: &Partial) -> Result<bool> {
        let (mut furthest, mut fruitless) = (partial.bytes(), 0);
        loop {
            let Err(error) = self.continue_once(partial) else { return Ok(furthest > 0) };
            fruitless = if partial.bytes() > furthest { 0 } else { fruitless + 1 };
            furthest = furthest.max(partial.bytes());
            match error.downcast_ref() {
                Some(ureq::Error::Status(status @ (..=428 | 430..500), _)) => bail!("the server answers {status}"),
                // As text, since ureq repeats its causes and a broken pipe would pass for a closed standard output.
                _ if fruitless == FRUITLESS_TRIES => bail!("{error}"),
                _ => std::thread::sleep(PAUSE * fruitless),
            }
        }
    }

    fn continue_once(&self, partial: &Partial) -> Result<()> {
        let (response, from) = match self.request_rest(partial)? {
            Some(response) if response.status() == 206 => (response, partial.bytes()),
            Some(whole) => (whole, 0),
            None => (self.request().call()?, 0),
        };
        let version = Version::of(&response);
        if from == 0 {
            ensure!(response.status() == 200, "the server answers {}", response.status());
            fs_err::File::create(&partial.path)?;
            files::write_json(&partial.version_path, &version)?;
        }
        let mut file = fs_err::OpenOptions::new().append(true).open(&partial.path)?;
        let progress = Progress::new(&partial.name, "bytes", version.bytes);
        progress.resume_at(from);
        let (mut body, mut buffer) = (response.into_reader(), vec![0; 1 << 16]);
        while let length @ 1.. = body.read(&mut buffer).map_err(|cause| anyhow!("the connection was cut: {cause}"))? {
            file.write_all(&buffer[..length])?;
            progress.advance(length as u64);
        }
        ensure!(version.bytes.is_none_or(|bytes| bytes == partial.bytes()), "the connection was cut");
        Ok(())
    }

    /// The rest of the same version, or the whole file from a server that ignores ranges, or nothing.
    fn request_rest(&self, partial: &Partial) -> Result<Option<Response>> {
        // With neither a validator nor a sum, two versions could be joined unnoticed.
        let Some(begun) = partial.version().filter(|begun| begun.validator.is_some() || self.sha256.is_some()) else {
            return Ok(None);
        };
        let from = partial.bytes();
        let response = match self.request().set("Range", &format!("bytes={from}-")).call() {
            Err(ureq::Error::Status(416, _)) => return Ok(None),
            response => response?,
        };
        let fits = response.header("Content-Range").is_some_and(|range| range.starts_with(&format!("bytes {from}-")));
        Ok((response.status() != 206 || from > 0 && fits && Version::of(&response) == begun).then_some(response))
    }

    fn request(&self) -> ureq::Request {
        let agent = ureq::builder()
            .try_proxy_from_env(true)
            .redirect_auth_headers(ureq::RedirectAuthHeaders::SameHost)
            .timeout_read(Duration::from_secs(300));
        // Ranges and lengths count the bytes as they are sent.
        let request = agent.build().get(self.url).set("Accept-Encoding", "identity");
        match self.bearer_token {
            Some(token) => request.set("Authorization", &format!("Bearer {token}")),
            None => request,
        }
    }
}

impl Version {
    fn of(response: &Response) -> Version {
        let bytes = match response.status() {
            206 => response.header("Content-Range").and_then(|range| range.rsplit('/').next()),
            _ => response.header("Content-Length"),
        };
        Version {
            format_version: FORMAT_VERSION,
            validator: response.header("ETag").or(response.header("Last-Modified")).map(str::to_owned),
            bytes: bytes.and_then(|bytes| bytes.parse().ok()),
        }
    }
}

struct Partial {
    name: String,
    path: PathBuf,
    version_path: PathBuf,
}

impl Partial {
    fn beside(path: &Path) -> Partial {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Partial { path: files::partial_path(path), version_path: path.with_file_name(format!(".{name}.json")), name }
    }

    fn bytes(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// Without a readable record the download starts again.
    fn version(&self) -> Option<Version> {
        files::read_versioned(&self.version_path, FORMAT_VERSION).ok().filter(|_| self.path.exists())
    }

    fn is_whole(&self) -> bool {
        self.version().is_some_and(|version| version.bytes == Some(self.bytes()))
    }

    fn forget(&self) -> Result<()> {
        if self.path.exists() {
            fs_err::remove_file(&self.path)?;
        }
        Ok(fs_err::remove_file(&self.version_path)?)
    }
}
