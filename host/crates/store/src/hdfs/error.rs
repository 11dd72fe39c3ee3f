//! Explains a failed call. A server answers with a Java stack trace, of which one line is shown.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
use std::path::Path;

use hdfs_native::HdfsError;
use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::escape;

const LOG_IN: &str = "run kinit, or name delegation tokens with HADOOP_TOKEN_FILE_LOCATION; \
    Kerberos also needs libgssapi_krb5.so.2, and the cluster's files in HADOOP_CONF_DIR";
const CHECK_USER: &str = "check the path's permissions, and HADOOP_USER_NAME or your ticket";
const CHECK_DATANODES: &str = "check that DataNodes are up and can be reached, and run hdfs fsck";

/// Returns the last part of the exception's class name, if the server raised one.
pub(super) fn exception(error: &HdfsError) -> Option<&str> {
    match error {
        HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _) => {
            class.rsplit(['.', '$']).next()
        }
        _ => None,
    }
}

/// Returns whether the error says only that nothing is at the path.
pub(super) fn is_absence(error: &HdfsError) -> bool {
    match error {
        HdfsError::FileNotFound(_) => true,
        HdfsError::PermissionDenied(why) => why.contains("is not a directory"),
        _ => matches!(
            exception(error),
            Some("InvalidPathException" | "ParentNotDirectoryException")
        ),
    }
}

/// Returns whether a retry may help. The library has already waited for an unreachable NameNode.
fn may_pass(error: &HdfsError) -> bool {
    match error {
        HdfsError::IOError(error) => matches!(
            error.kind(),
            BrokenPipe | ConnectionAborted | ConnectionReset | TimedOut | UnexpectedEof
        ),
        HdfsError::DataTransferError(_) | HdfsError::ChecksumError => true,
        _ => matches!(
            exception(error),
            Some(
                "NotReplicatedYetException" | "RecoveryInProgressException" | "RetriableException"
            )
        ),
    }
}

pub(super) fn explain(action: &str, path: &Path, error: &HdfsError, cluster: &str) -> Error {
    let check_namenode = format!(
        "check that a NameNode is active at {cluster}; a name service needs HADOOP_CONF_DIR"
    );
    let (cause, help): (String, Option<&str>) = match error {
        HdfsError::FileNotFound(_) => ("no such file or folder".into(), None),
        HdfsError::IsADirectoryError(_) => ("it is a folder".into(), None),
        HdfsError::AlreadyExists(why) => (why.clone(), None),
        HdfsError::PermissionDenied(why) if is_absence(error) => (why.clone(), None),
        HdfsError::PermissionDenied(why) => (why.clone(), Some(CHECK_USER)),
        HdfsError::IOError(why) => (why.to_string(), Some(&check_namenode)),
        HdfsError::DataTransferError(why) if why.starts_with("All DataNodes failed") => (
            "no DataNode gave one of its blocks".into(),
            Some(CHECK_DATANODES),
        ),
        HdfsError::DataTransferError(why) => (why.clone(), Some(CHECK_DATANODES)),
        HdfsError::UnsupportedFeature(why) if why.contains("encryption zone") => (
            "it is in an encryption zone, which mrhost does not support".into(),
            None,
        ),
        HdfsError::NoSASLMechanism => (
            "the cluster needs a Kerberos ticket or a delegation token, and there is none".into(),
            Some(LOG_IN),
        ),
        HdfsError::SASLError(why) | HdfsError::GSSAPIError(_, _, why) => {
            (format!("authentication failed: {why}"), Some(LOG_IN))
        }
        HdfsError::RPCError(_, why) | HdfsError::FatalRPCError(_, why) => {
            let help = match exception(error).unwrap_or_default() {
                "AccessControlException" | "SaslException" | "InvalidToken" => Some(LOG_IN),
                "StandbyException" => Some(&*check_namenode),
                "SafeModeException" => Some("wait until the NameNode has left safe mode"),
                quota if quota.contains("Quota") => Some("free some space, or raise the quota"),
                _ => None,
            };
            (why.clone(), help)
        }
        other => (other.to_string(), None),
    };
    let cause = escape::excerpt(cause.lines().next().unwrap_or_default().as_bytes(), 400);
    let message = format!("cannot {action} {}: {cause}", path.display());
    let explained = Error::new(ErrorKind::Io, message).with_transience(may_pass(error));
    help.into_iter().fold(explained, Error::with_help)
}
