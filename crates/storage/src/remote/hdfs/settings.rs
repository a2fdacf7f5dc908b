//! Reads Hadoop's configuration. The client has a reader too, but it ignores `xi:include`, `final` and
//! `${variables}`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};
use serde::{Deserialize, Serialize};

/// The prefixes of the settings that the client uses. None of these settings is a secret.
const WANTED: [&str; 16] = [
    "dfs.block.size",
    "dfs.blocksize",
    "dfs.client.block.write.",
    "dfs.client.failover.",
    "dfs.client.socket-timeout",
    "dfs.client.use.datanode.hostname",
    "dfs.data.transfer.protection",
    "dfs.ha.namenodes.",
    "dfs.namenode.kerberos.principal",
    "dfs.namenode.rpc-address",
    "dfs.replication",
    "dfs.umaskmode",
    "fs.permissions.umask-mode",
    "hadoop.rpc.protection",
    "hadoop.security.token.service.use_ip",
    "ipc.client.",
];
const DEFAULT_FS: &str = "fs.defaultFS";
const AUTHENTICATION: &str = "hadoop.security.authentication";
const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";
const DEFAULT_PORT: u16 = 8020;

/// The limit on nested includes and variables. Hadoop has the same limit for variables.
const DEEPEST: usize = 20;

/// What a client of HDFS needs to know. It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HadoopSettings {
    pub(super) values: BTreeMap<String, String>,
    /// None if Kerberos or a token identifies the user.
    pub(super) user: Option<String>,
}

impl HadoopSettings {
    pub(crate) fn from_environment() -> Result<Self, String> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let directory =
            variable("HADOOP_CONF_DIR").or_else(|| Some(variable("HADOOP_HOME")?.join("etc/hadoop")));
        let mut settings = Self::read(directory.as_deref())?;
        if settings.values.get(AUTHENTICATION).is_none_or(|kind| kind == "simple") {
            settings.user = std::env::var("HADOOP_USER_NAME").ok().or_else(|| whoami::username().ok());
        }
        Ok(settings)
    }

    fn read(directory: Option<&Path>) -> Result<Self, String> {
        let mut all = Properties::default();
        let files = directory
            .iter()
            .flat_map(|directory| ["core-site.xml", "hdfs-site.xml"].map(|name| directory.join(name)));
        for file in files.filter(|file| file.exists()) {
            all.read(&file, 0)?;
        }
        let wanted = all.values.iter().filter(|(name, value)| {
            // The default file system may be a URL that has credentials in it, and then it is left out.
            (*name == DEFAULT_FS && !value.contains('@'))
                || *name == AUTHENTICATION
                || WANTED.iter().any(|start| name.starts_with(start))
        });
        Ok(Self {
            values: wanted.map(|(name, value)| (name.clone(), all.expand(value))).collect(),
            user: None,
        })
    }

    /// Resolves a URL's authority. Returns the name service, or the host and port, and the addresses of its
    /// NameNodes.
    pub(super) fn resolve(&self, authority: &str) -> Result<(String, Vec<String>), String> {
        let default = || self.values.get(DEFAULT_FS)?.strip_prefix("hdfs://")?.split('/').next();
        let authority = Some(authority)
            .filter(|typed| !typed.is_empty())
            .or_else(default)
            .filter(|name| !name.is_empty());
        let authority = authority.ok_or(
            "no NameNode is known; set HADOOP_CONF_DIR to a directory whose core-site.xml has an hdfs:// \
             fs.defaultFS, or write hdfs://HOST:PORT/PATH",
        )?;
        let address = |name: &str| self.values.get(&format!("dfs.namenode.rpc-address.{name}")).cloned();
        if let Some(ids) = self.values.get(&format!("dfs.ha.namenodes.{authority}")) {
            let addresses = ids.split(',').filter_map(|id| address(&format!("{authority}.{id}")));
            return Ok((authority.to_owned(), addresses.collect()));
        }
        let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let own = if has_port { authority.to_owned() } else { format!("{authority}:{DEFAULT_PORT}") };
        let address = address(authority).unwrap_or(own);
        Ok((address.clone(), vec![address]))
    }
}

#[derive(Default)]
struct Properties {
    values: BTreeMap<String, String>,
    finals: BTreeSet<String>,
}

impl Properties {
    fn read(&mut self, file: &Path, depth: usize) -> Result<(), String> {
        let unreadable =
            |problem: &dyn std::fmt::Display| format!("cannot read {}: {problem}", file.display());
        if depth > DEEPEST {
            return Err(unreadable(&"it includes itself"));
        }
        let text = std::fs::read_to_string(file).map_err(|error| unreadable(&error))?;
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(&text, options).map_err(|error| unreadable(&error))?;
        self.add(document.root_element(), file, depth)
    }

    fn add(&mut self, node: Node, file: &Path, depth: usize) -> Result<(), String> {
        let child = |name: &str| node.children().find(|child| child.tag_name().name() == name);
        let field = |name| child(name).and_then(|child| child.text()).or(node.attribute(name)).map(str::trim);
        if node.has_tag_name((XINCLUDE, "include")) {
            let reference = node.attribute("href").unwrap_or_default();
            let included = file.with_file_name("").join(reference.strip_prefix("file:").unwrap_or(reference));
            if included.exists() || child("fallback").is_none() {
                return self.read(&included, depth + 1);
            }
        } else if node.has_tag_name("property")
            && let (Some(name), Some(value)) = (field("name"), field("value"))
        {
            let name = if name == "fs.default.name" { DEFAULT_FS } else { name };
            if !self.finals.contains(name) {
                // Hadoop trims the items of a list, and the client does not.
                let items: Vec<&str> = value.split(',').map(str::trim).collect();
                self.values.insert(name.to_owned(), items.join(","));
            }
            self.finals.extend((field("final") == Some("true")).then(|| name.to_owned()));
        }
        node.children().try_for_each(|child| self.add(child, file, depth))
    }

    /// Replaces `${other.setting}`, `${env.NAME}` and `${env.NAME:-default}`, up to the first that is unknown.
    fn expand(&self, value: &str) -> String {
        let step = |value: &String| {
            let (before, after) = value.split_once('}')?;
            let (before, name) = before.rsplit_once("${")?;
            let replacement = match name.strip_prefix("env.").map(|name| (name, name.split_once(":-"))) {
                None => self.values.get(name)?.clone(),
                Some((name, None)) => std::env::var(name).ok()?,
                Some((_, Some((name, default)))) => {
                    std::env::var(name).ok().filter(|set| !set.is_empty()).unwrap_or(default.to_owned())
                }
            };
            Some(format!("{before}{replacement}{after}"))
        };
        std::iter::successors(Some(value.to_owned()), step).take(DEEPEST + 1).last().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_variables_and_finals_are_followed_and_secrets_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, body: &str| {
            let xml = format!("<configuration xmlns:xi='{XINCLUDE}'>{body}</configuration>");
            std::fs::write(folder.path().join(name), xml).unwrap();
        };
        write(
            "core-site.xml",
            "<property><name>fs.default.name</name><value> hdfs://${service} </value><final>true</final></property>
             <property name='fs.s3a.secret.key' value='hush'/>
             <xi:include href='more.xml'/>
             <xi:include href='absent.xml'><xi:fallback><property name='host' value='b'/></xi:fallback></xi:include>",
        );
        write("more.xml", "<property name='service' value='${env.KEYJOIN_UNSET:-ns}'/>");
        write(
            "hdfs-site.xml",
            "<property name='fs.defaultFS' value='hdfs://other'/>
             <property name='dfs.ha.namenodes.ns' value='one, two'/>
             <property name='dfs.namenode.rpc-address.ns.one' value='a:1'/>
             <property name='dfs.namenode.rpc-address.ns.two' value='${host}:2'/>
             <property name='dfs.namenode.rpc-address.lone' value='c:3'/>",
        );
        let settings = HadoopSettings::read(Some(folder.path())).unwrap();
        assert_eq!(settings.resolve("").unwrap(), ("ns".into(), vec!["a:1".into(), "b:2".into()]));
        assert_eq!(settings.resolve("lone").unwrap().0, "c:3");
        assert_eq!(settings.resolve("host").unwrap().0, "host:8020");
        assert!(!format!("{settings:?}").contains("hush"));
    }
}
