//! The `filesystem` and `s3` destinations.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::Deserialize;
use trawl_expr::{Env, Expr};
use trawl_model::config::{FilesystemDestination, LakeDestination, S3Destination};
use trawl_storage::{FileName, S3Options, Staged, Store, UploadOptions, Writer, path_to_text};

use crate::location::{check_not_private, real_path, s3_options, text_of};
use crate::{Failure, Fault, Outlet, Policy, StagedFile, Staging};

pub(super) struct Files {
    store: Store,
    /// Evaluated for each file, since it may use the clock.
    base_name: Expr,
    env: Env,
    /// For a folder: where it really is, and what a partition must keep out of.
    local: Option<(PathBuf, Policy)>,
}

impl Files {
    pub fn in_folder(
        conf: &FilesystemDestination,
        base_name: &str,
        env: &Env,
        policy: &Policy,
    ) -> Result<Self, String> {
        let root = real_path(Path::new(&conf.dest_path));
        check_not_private(&root, policy)?;
        let store = Store::directory(&root).map_err(|error| error.message)?;
        Ok(Self {
            store,
            base_name: Expr::request_field(base_name),
            env: env.clone(),
            local: Some((root, policy.clone())),
        })
    }

    pub fn in_bucket(conf: &S3Destination, base_name: &str, env: &Env, policy: &Policy) -> Result<Self, String> {
        let upload = UploadOptions {
            encryption: conf.server_side_encryption.map(|encryption| encryption.to_string()),
            kms_key_id: conf.kms_key_id.clone(),
            storage_class: conf.storage_class.map(|class| class.to_string()),
            acl: conf.object_acl.map(|acl| acl.to_string()),
        };
        let store =
            Store::s3(S3Options { upload, ..bucket_options(conf, env, policy)? }).map_err(|error| error.message)?;
        Ok(Self { store, base_name: Expr::request_field(base_name), env: env.clone(), local: None })
    }

    pub fn in_dataset(conf: &LakeDestination, env: &Env, policy: &Policy) -> Result<Self, String> {
        let location = conf.location.as_ref().ok_or_else(|| format!("there is no Dataset `{}`", conf.dataset))?;
        let store = crate::dataset::store(&conf.dataset, location, env, policy)?;
        Ok(Self { store, base_name: Expr::request_field(""), env: env.clone(), local: None })
    }

    fn start(&self, folder: &str, tag: &str, serial: &str, extension: &str) -> Result<Box<dyn Writer>, Failure> {
        if let Some((root, policy)) = &self.local {
            check_not_private(&root.join(folder), policy).map_err(Failure::transient)?;
        }
        let prefix = &text_of("baseFileName", &self.base_name, &self.env).map_err(Failure::transient)?;
        self.store.stage(&FileName { folder, prefix, tag, serial, extension }).map_err(destination_fault)
    }
}

fn bucket_options(conf: &S3Destination, env: &Env, policy: &Policy) -> Result<S3Options, String> {
    let prefix = text_of("destPath", &Expr::request_field(&conf.dest_path), env)?.trim_matches('/').to_owned();
    Ok(S3Options { prefix, ..s3_options(&conf.bucket, &conf.aws, env, policy)? })
}

pub(super) fn folder_root(conf: &FilesystemDestination) -> String {
    path_to_text(real_path(Path::new(&conf.dest_path)))
}

pub(super) fn bucket_root(conf: &S3Destination, env: &Env) -> Result<String, String> {
    bucket_options(conf, env, &Policy::default()).map(|options| format!("s3://{}/{}", options.bucket, options.prefix))
}

/// A destination's trouble is never the item's fault, so it must not park the task.
fn destination_fault(error: impl Into<io::Error>) -> Failure {
    let failure = Failure::from_io(error.into());
    if failure.fault == Fault::Halt { failure } else { Failure::transient(failure.message) }
}

fn parse(files: &[StagedFile]) -> Result<Vec<Staged>, Failure> {
    let unreadable = |cause| Failure::transient(format!("the record of a staged file cannot be read: {cause}"));
    files.iter().map(|file| Staged::deserialize(file).map_err(unreadable)).collect()
}

#[async_trait]
impl Outlet for Files {
    fn stage(&self, partition: &str, tag: &str, serial: &str, extension: &str) -> io::Result<Box<dyn Staging>> {
        Ok(Box::new(OpenFile(self.start(partition, tag, serial, extension).map_err(io::Error::other)?)))
    }

    async fn publish(&self, files: &[StagedFile]) -> Result<(), Failure> {
        self.store.publish(&parse(files)?).await.map_err(destination_fault)
    }

    async fn discard(&self, files: &[StagedFile]) -> Result<(), Failure> {
        self.store.discard(&parse(files)?).await.map_err(destination_fault)
    }

    async fn sweep(&self, tag: &str, attempt: u32) -> Result<(), Failure> {
        self.store.sweep(tag, attempt).await.map_err(destination_fault)
    }
}

struct OpenFile(Box<dyn Writer>);

fn write_error(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), destination_fault(error))
}

impl Write for OpenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(write_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(write_error)
    }
}

impl Staging for OpenFile {
    fn finish(self: Box<Self>) -> io::Result<Option<StagedFile>> {
        Ok(Some(serde_json::to_value(self.0.finish().map_err(write_error)?)?))
    }
}
