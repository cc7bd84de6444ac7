//! Publishing through a server's admin API.

use std::collections::HashSet;
use std::io::Read;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use ureq::SendBody;
use ureq::http::Method;
use xworld_host::package::{
    FileEntry, MANIFEST, Package, PackageError, PublishOptions, Published, Transfer,
};

use crate::admin::{Admin, AdminError, Cause};
use crate::failure::Failure;
use crate::report;

/// Enough for a server to restart. Each try goes on from what has arrived.
const RETRY_DELAYS_SECONDS: [u64; 3] = [1, 2, 4];

struct Remote<'a> {
    admin: &'a Admin,
    id: String,
    missing: Vec<FileEntry>,
}

pub enum SendError {
    Here(PackageError),
    There(AdminError),
}

pub fn publish(
    admin: &Admin,
    package: &Package,
    options: &PublishOptions,
) -> Result<Published, SendError> {
    let attempt = || super::send(package, &Remote::begin(admin, package, options)?);
    for seconds in RETRY_DELAYS_SECONDS {
        match attempt() {
            Err(SendError::There(error)) if may_pass(&error.cause) => {
                report::status("Retrying", error)
            }
            settled => return settled,
        }
        std::thread::sleep(Duration::from_secs(seconds));
    }
    attempt()
}

fn may_pass(cause: &Cause) -> bool {
    match cause {
        Cause::Unreachable(_) | Cause::Status(502..=504) => true,
        Cause::Refused(refusal) => ["incomplete", "unavailable"].contains(&&*refusal.code),
        Cause::Status(_) | Cause::NotXWorld => false,
    }
}

impl<'a> Remote<'a> {
    fn begin(
        admin: &'a Admin,
        package: &Package,
        options: &PublishOptions,
    ) -> Result<Self, SendError> {
        #[derive(Deserialize)]
        struct Begun {
            id: String,
            missing: HashSet<String>,
        }
        let body = json!({
            "fileList": String::from_utf8_lossy(package.file_list_bytes()),
            "signature": hex::encode(package.signature()),
            "manifest": String::from_utf8_lossy(&package.read(MANIFEST)?),
            "options": options,
        });
        let Begun { id, mut missing } = admin.post("uploads", body).map_err(SendError::There)?;
        let files = package.files().iter().filter(|file| missing.remove(&hex::encode(file.sha256)));
        Ok(Remote { admin, id, missing: files.cloned().collect() })
    }
}

impl Transfer for Remote<'_> {
    type Error = SendError;

    fn missing(&self) -> &[FileEntry] {
        &self.missing
    }

    fn receive(&self, file: &FileEntry, bytes: &mut dyn Read) -> Result<(), SendError> {
        let (path, mut bytes) = (
            format!("uploads/{}/files/{}", self.id, hex::encode(file.sha256)),
            bytes.take(file.size),
        );
        let sent =
            self.admin.call(Method::PUT, &path, file.size, SendBody::from_reader(&mut bytes));
        sent.map(drop).map_err(SendError::There)
    }

    fn finish(&self) -> Result<Published, SendError> {
        #[derive(Deserialize)]
        struct Finished {
            outcome: Published,
        }
        let finished = self.admin.post(&format!("uploads/{}/finish", self.id), json!({}));
        finished.map(|Finished { outcome }| outcome).map_err(SendError::There)
    }
}

impl From<PackageError> for SendError {
    fn from(error: PackageError) -> SendError {
        SendError::Here(error)
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Failure {
        match error {
            SendError::Here(error) => error.into(),
            SendError::There(error) if may_pass(&error.cause) => {
                Failure::from(error).hint("publish again: the server keeps what has arrived for an hour")
            }
            // How glibc's loader words it.
            SendError::There(error) if error.to_string().contains("version `GLIBC_") => Failure::from(error)
                .hint("the server's Linux is older than this one: add `--target TRIPLE.2.17` to the build"),
            SendError::There(error) => error.into(),
        }
    }
}
