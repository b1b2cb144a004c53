//! Reads container images: a Dockerfile's `FROM`, the `image:` of Compose and Kubernetes, and `docker run`.

use foldhash::HashSet;

use super::words::ENGLISH;
use super::{Package, first_group, pattern};
use crate::software::versions::is_among;

/// All other long flags of `docker run` take a value.
const SWITCHES: [&str; 12] = [
    "--rm",
    "--detach",
    "--interactive",
    "--tty",
    "--privileged",
    "--init",
    "--publish-all",
    "--read-only",
    "--quiet",
    "--all-tags",
    "--no-healthcheck",
    "--oom-kill-disable",
];

pattern!(
    FROM,
    r"^[ \t]*(?:Step \d+/\d+ : )?FROM +(?:--platform=[!-~]+ +)?([a-z][\w./:@${}-]*)",
    r"(?: +(?i:as) +([\w.-]+))?[ \t]*(?:#|$)"
);
pattern!(INSTRUCTION, r"^[ \t]*(?:RUN|COPY|CMD|WORKDIR|ENTRYPOINT|ENV|EXPOSE|ARG|LABEL|MAINTAINER) ");
pattern!(IMAGE, r#"^[ \t-]*image: +['"]?([a-z][\w./:@${}-]*)['"]?[ \t]*(?:#|$)"#);
pattern!(SERVICE_KEY, r"^[ \t-]*(?:services|containers|container_name|ports|volumes|environment|script|stages):");

pub fn read<'a>(code: &'a str, packages: &mut Vec<Package<'a>>) {
    // SQL has `FROM` too, and many things have an `image`. So an image without a tag needs other lines to vouch for it.
    if code.contains("FROM ") {
        let (is_dockerfile, mut stages) = (INSTRUCTION.is_match(code), HashSet::default());
        for found in FROM.captures_iter(code) {
            let reference = first_group(&found);
            if (is_dockerfile || reference.contains([':', '/'])) && !stages.contains(reference) {
                packages.extend(image(reference));
            }
            stages.extend(found.get(2).map(|stage| stage.as_str()));
        }
    }
    if code.contains("image:") {
        let is_service = SERVICE_KEY.is_match(code);
        let references = IMAGE.captures_iter(code).map(|found| first_group(&found));
        packages.extend(references.filter(|own| is_service || own.contains(':')).filter_map(image));
    }
}

/// Returns the image among the arguments of `docker`.
pub fn of_command<'a>(arguments: &[&'a str]) -> Option<Package<'a>> {
    let (["run" | "pull" | "create", rest @ ..] | ["container" | "image", "run" | "pull" | "create", rest @ ..]) =
        arguments
    else {
        return None;
    };
    let mut words = rest.iter();
    loop {
        let word = words.next()?;
        let Some(flag) = word.strip_prefix('-') else { return image(word) };
        // Of the short flags in `-itv`, only the last can take a value.
        let has_value = if flag.starts_with('-') {
            !SWITCHES.contains(word)
        } else {
            flag.trim_start_matches(['d', 'i', 't', 'P', 'q']).len() == 1
        };
        if has_value && !flag.contains('=') {
            words.next();
        }
    }
}

/// Reads `REGISTRY/OWNER/NAME:TAG@DIGEST`.
fn image(reference: &str) -> Option<Package<'_>> {
    let reference = reference.split('@').next()?;
    let (text, tag) = reference.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((reference, ""));
    let last = text.rsplit('/').next()?;
    let is_name = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-' | b'/'));
    let is_hash = |text: &str| text.len() >= 12 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_local = text.starts_with(['.', '/']) || is_hash(text) || Package::from_spec(last)?.is_placeholder();
    if !is_name || is_local || is_among(ENGLISH, text) {
        return None;
    }
    Some(Package { short: last, ..Package::new(text) }.with(if is_hash(tag) { "" } else { tag }))
}
