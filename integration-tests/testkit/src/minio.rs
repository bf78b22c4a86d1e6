//! An S3 server of a test's own.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::server::Server;
use crate::tool;

/// Thirty-two bytes, in base64.
const KMS_KEY_MATERIAL: &str = "dHJhd2wtdGVzdC1rZXktMDEyMzQ1Njc4OWFiY2RlZmc=";

/// A MinIO with one empty bucket. Stopped on drop.
pub struct Minio {
    server: Server,
}

impl Minio {
    /// The root user's access key.
    pub const ACCESS_KEY: &str = "trawl-test";
    /// The root user's secret key.
    pub const SECRET_KEY: &str = "trawl-test-secret";
    /// The region to sign requests for.
    pub const REGION: &str = "us-east-1";
    /// The one key that server-side encryption can use.
    pub const KMS_KEY: &str = "trawl-test-key";

    /// Starts a server and waits until it takes requests.
    pub fn start() -> Self {
        let minio = Self { server: Server::start("minio", prepare, is_ready) };
        // On a single drive, a bucket is a folder.
        fs::create_dir(minio.server.scratch.join("data").join(minio.bucket())).expect("a bucket");
        minio
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// The server's URL.
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    /// The name of the bucket.
    pub fn bucket(&self) -> &'static str {
        "trawl"
    }

    /// The variables that point a child process's default AWS settings at this server and nowhere else.
    pub fn env(&self) -> [(&'static str, String); 5] {
        [
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_ACCESS_KEY_ID", Self::ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET_KEY.into()),
            ("AWS_REGION", Self::REGION.into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }
}

fn prepare(scratch: &Path, port: u16) -> Command {
    let mut command = Server::command(tool("minio"), "KILL", scratch);
    command.args(["server", "--quiet", "--address", &format!("127.0.0.1:{port}")]).arg(scratch.join("data"));
    command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CALLHOME_ENABLE", "off")]);
    command.envs([("MINIO_ROOT_USER", Minio::ACCESS_KEY), ("MINIO_ROOT_PASSWORD", Minio::SECRET_KEY)]);
    command.env("MINIO_KMS_SECRET_KEY", format!("{}:{KMS_KEY_MATERIAL}", Minio::KMS_KEY));
    // MinIO then sets aside less memory, and accepts a folder on the root drive.
    command.env("MINIO_CI_CD", "on");
    command
}

fn is_ready(server: &Server) -> bool {
    server.answers("/minio/health/cluster")
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn serves_until_dropped_and_leaves_nothing() {
        let minio = Minio::start();
        assert!(is_ready(&minio.server));
        let (port, scratch) = (minio.port(), minio.server.scratch.clone());
        drop(minio);
        assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
        assert!(!scratch.exists());
    }
}
