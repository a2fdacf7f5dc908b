//! Reads URLs as Hadoop does: what follows the host is a path, with no escapes, query or fragment.

use std::path::Path;

use crate::error::shown;
use crate::{Result, StorageError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scheme {
    Hdfs,
    S3,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Url {
    pub scheme: Scheme,
    /// A bucket, a host with or without a port, a name service, or nothing.
    pub authority: String,
    pub key: String,
}

impl Url {
    /// Returns none for a local path. An error message never repeats a part of the URL that could be a password.
    pub fn parse(path: &Path) -> Result<Option<Self>> {
        let text = path.to_string_lossy();
        let Some((name, rest)) = text.split_once(":/").filter(|(name, _)| is_scheme(name)) else {
            return Ok(None);
        };
        let refuse = |problem: &str| Err(StorageError::Refused(format!("{name}://...: {problem}")));
        let scheme = match &name.to_ascii_lowercase()[..] {
            "hdfs" => Scheme::Hdfs,
            "s3" | "s3a" => Scheme::S3,
            _ if !rest.starts_with('/') => return Ok(None),
            "file" => return refuse("give a local path as it is, without file://"),
            _ => {
                return refuse("only local paths and hdfs://, s3:// and s3a:// URLs can be read and written");
            }
        };
        // Hadoop writes `hdfs:/path` for `hdfs:///path`.
        let (authority, key) =
            rest.strip_prefix('/').map_or(("", rest), |rest| rest.split_once('/').unwrap_or((rest, "")));
        // In `user:pass/word@host`, the authority seems to end at the slash. So a colon that is not followed by a
        // port is also taken as the start of a password.
        let after_colon = authority.rsplit(']').next().and_then(|end| end.split_once(':'));
        let is_port = |(_, port): (&str, &str)| scheme == Scheme::Hdfs && port.parse::<u16>().is_ok();
        if authority.contains('@') || !after_colon.is_none_or(is_port) {
            return refuse(match scheme {
                Scheme::Hdfs => {
                    "a URL names a host and a port, and no user or password; set HADOOP_USER_NAME"
                }
                Scheme::S3 => {
                    "a URL names a bucket, and no keys or port; set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and \
                     AWS_ENDPOINT_URL"
                }
            });
        }
        let names: Vec<&str> = key.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        let problem = if path.to_str().is_none() || names.contains(&"..") {
            "a URL must be UTF-8 and hold no '..'"
        } else if scheme == Scheme::S3
            && (authority.trim_matches('.').is_empty() || !authority.bytes().all(is_plain))
        {
            "a bucket's name must come first, as in s3://bucket/path"
        } else {
            return Ok(Some(Self { scheme, authority: authority.to_owned(), key: names.join("/") }));
        };
        Err(StorageError::Refused(format!("{}: {problem}", shown(path))))
    }
}

/// RFC 3986, 3.1.
fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_scheme_an_authority_and_a_literal_key() {
        for (typed, scheme, authority, key) in [
            ("s3a://b/x%20y/#?.csv", Scheme::S3, "b", "x%20y/#?.csv"),
            ("S3://b", Scheme::S3, "b", ""),
            ("hdfs:///a//b/./c/", Scheme::Hdfs, "", "a/b/c"),
            ("hdfs:/a", Scheme::Hdfs, "", "a"),
            ("hdfs://[::1]:8020/a@b:c", Scheme::Hdfs, "[::1]:8020", "a@b:c"),
        ] {
            let expected = Url { scheme, authority: authority.into(), key: key.into() };
            assert_eq!(Url::parse(Path::new(typed)).unwrap(), Some(expected));
        }
        for local in ["a.csv", "./s3://b", "C:/data", "a b://c"] {
            assert_eq!(Url::parse(Path::new(local)).unwrap(), None);
        }
    }

    #[test]
    fn a_refusal_repeats_no_password() {
        for typed in
            ["s3://id:hush@b/x", "s3://id:hush/hush@b/x", "hdfs://u:hush@h:1/x", "https://u:hush@h/x"]
        {
            assert!(!Url::parse(Path::new(typed)).unwrap_err().to_string().contains("hush"));
        }
    }
}
