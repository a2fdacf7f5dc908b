//! Copies a file's owner, group, mode and ACL to the file that replaces it.

use std::io::{self, ErrorKind};

use hdfs_native::acl::{AclEntry, AclEntryScope, AclEntryType, FsAction};

use super::client::{Hdfs, path};
use crate::os::without_group_rights;

pub(super) struct Permissions {
    owner: String,
    group: String,
    mode: u32,
    /// The ACL entries that the mode does not express. None if the cluster has ACLs turned off.
    acl: Option<Vec<AclEntry>>,
}

impl Hdfs {
    /// None if there is no such file.
    pub(super) async fn permissions(&self, key: &str) -> io::Result<Option<Permissions>> {
        let (Some(status), path) = (self.status(key).await?, path(key)) else { return Ok(None) };
        let acl = match self.ask(|| self.client.get_acl_status(&path)).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => None,
            acl => Some(acl?.entries),
        };
        let mode = u32::from(status.permission) & 0o777;
        Ok(Some(Permissions { owner: status.owner, group: status.group, mode, acl }))
    }

    /// Fails if the user may not write to the file. A rename would replace it without checking that.
    pub(super) async fn check_writable(&self, key: &str) -> io::Result<()> {
        let path = path(key);
        self.ask(|| self.client.check_access(&path, FsAction::Write)).await
    }

    pub(super) async fn set_permissions(&self, path: &str, old: &Permissions) -> io::Result<()> {
        let set_owner =
            async |owner| match self.ask(|| self.client.set_owner(path, owner, Some(&old.group))).await {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(false),
                set => set.map(|()| true),
            };
        // Only the superuser may change the owner. Others can still set the group.
        let keeps_group = set_owner(Some(&old.owner[..])).await? || set_owner(None).await?;
        match &old.acl {
            None => {}
            // The new file may have inherited entries from its directory's default ACL.
            Some(entries) if entries.is_empty() => self.ask(|| self.client.remove_acl(path)).await?,
            Some(entries) => {
                // HDFS requires these two entries in every ACL. Setting the mode below gives them and the mask
                // their rights.
                let base = [AclEntryType::User, AclEntryType::Other]
                    .map(|kind| AclEntry::new(kind, AclEntryScope::Access, FsAction::None, None));
                self.ask(|| self.client.set_acl(path, [&entries[..], &base].concat())).await?;
            }
        }
        let mode = if keeps_group { old.mode } else { without_group_rights(old.mode) };
        self.ask(|| self.client.set_permission(path, mode)).await
    }
}
