//! Sets up a bucket's client from the `AWS_*` variables.

use std::net::Ipv4Addr;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{ClientOptions, RetryConfig};

/// The variables that the client knows and that are not empty, in name order.
fn variables() -> Vec<(Key, String, String)> {
    let known = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.into_string().ok().filter(|name| name.starts_with("AWS_"))?;
        let value = value.into_string().ok().filter(|value| !value.is_empty())?;
        Some((name.to_ascii_lowercase().parse().ok()?, name, value))
    };
    let mut variables: Vec<(Key, String, String)> = std::env::vars_os().filter_map(known).collect();
    variables.sort_by(|a, b| a.1.cmp(&b.1));
    variables
}

/// The variables for another machine. It has its own way to its role's credentials.
pub(crate) fn portable_variables() -> Vec<(String, String)> {
    let is_of_this_machine = |key: &Key| {
        matches!(
            key,
            Key::ContainerCredentialsRelativeUri
                | Key::ContainerCredentialsFullUri
                | Key::ContainerAuthorizationTokenFile
                | Key::WebIdentityTokenFile
                | Key::RoleArn
        )
    };
    let portable = variables().into_iter().filter(|(key, ..)| !is_of_this_machine(key));
    portable.map(|(_, name, value)| (name, value)).collect()
}

/// A client, and what the server is called in messages.
pub(super) fn client(bucket: &str, instance_role: bool) -> Result<(AmazonS3, String), String> {
    let variables = variables();
    let value = |wanted| variables.iter().rfind(|(key, ..)| *key == wanted).map(|(.., value)| &value[..]);
    let endpoint = value(Key::S3Endpoint).or(value(Key::Endpoint));
    let is_plain = endpoint.is_some_and(|endpoint| endpoint.starts_with("http://"));
    if endpoint.is_some_and(|url| url.contains('@') || !(is_plain || url.starts_with("https://"))) {
        return Err(
            "AWS_ENDPOINT_URL must start with https:// or http://, and hold no user or password".into()
        );
    }
    // Time limits and retries are the link's. Loading certificates is slow, and fails where there are none.
    let options = ClientOptions::new()
        .with_timeout_disabled()
        .with_allow_http(is_plain)
        .with_no_system_certificates(is_plain && !instance_role);
    let mut builder = AmazonS3Builder::new()
        .with_client_options(options)
        .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
    for (key, _, value) in &variables {
        builder = builder.with_config(*key, value);
    }
    let wants_virtual_host = value(Key::VirtualHostedStyleRequest)
        .is_some_and(|word| ["1", "true", "on", "yes", "y"].contains(&&*word.to_ascii_lowercase()));
    let is_virtual_host = wants_virtual_host && can_be_in_host_name(bucket, endpoint);
    builder = builder.with_virtual_hosted_style_request(is_virtual_host);
    // The client would send a virtual-hosted request to the endpoint as it stands, whatever the bucket.
    if is_virtual_host && let Some(endpoint) = endpoint {
        builder = builder.with_config(Key::S3Endpoint, endpoint.replacen("://", &format!("://{bucket}."), 1));
    }
    let is_public = value(Key::SkipSignature) == Some("true");
    match (value(Key::AccessKeyId), value(Key::SecretAccessKey)) {
        (Some(_), Some(_)) => {}
        // Without any keys, the client asks the machine for some.
        (None, None) if is_public => builder = builder.with_access_key_id("").with_secret_access_key(""),
        (None, None) if instance_role => {}
        _ => {
            return Err("there are no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use this \
                        machine's role with --s3-instance-role, or for a public bucket set AWS_SKIP_SIGNATURE=true"
                .into());
        }
    }
    // It fails only if the program has chosen a provider already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which no S3 server requires")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = builder.with_bucket_name(bucket).build();
    let client =
        client.map_err(|error| format!("cannot set up S3: {}", without_secrets(error.to_string())))?;
    Ok((client, endpoint.unwrap_or("S3").to_owned()))
}

/// Whether the bucket's name can go before the server's host name. If it cannot, it goes into the request's path.
/// Host names ignore case, a wildcard certificate covers no dots, and an IP address has no subdomains.
fn can_be_in_host_name(bucket: &str, endpoint: Option<&str>) -> bool {
    let host = endpoint.and_then(|url| url.split_once("://")?.1.split([':', '/']).next());
    let is_address = host.is_some_and(|host| host.starts_with('[') || host.parse::<Ipv4Addr>().is_ok());
    !is_address && bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// A server's or a library's words may repeat what it was given.
pub(super) fn without_secrets(text: String) -> String {
    let is_secret = |name: &str| ["KEY", "TOKEN", "PROXY_URL"].iter().any(|word| name.contains(word));
    let secrets = variables().into_iter().filter(|(_, name, value)| is_secret(name) && value.len() > 5);
    secrets.fold(text, |text, (_, name, value)| text.replace(&value, &format!("${name}")))
}
