//! A certificate authority of a test's own, made with openssl.

use std::process::Command;

use tempfile::TempDir;

use crate::tool;

/// Its files are removed on drop.
pub struct Authority(TempDir);

/// The paths of three PEM files.
pub struct Certificate {
    pub chain: String,
    pub key: String,
    pub authority: String,
}

impl Authority {
    /// A new authority, which nobody trusts.
    pub fn create() -> Self {
        let authority = Self(TempDir::with_prefix("trawl-authority-").expect("a scratch folder"));
        authority.make("authority", "-addext basicConstraints=critical,CA:TRUE");
        authority
    }

    /// A certificate for 127.0.0.1, fit for a server and for a client.
    pub fn issue(&self, name: &str) -> Certificate {
        let options = "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE \
            -addext subjectAltName=IP:127.0.0.1 -addext extendedKeyUsage=serverAuth,clientAuth";
        self.make(name, options);
        let path = |file: String| self.0.path().join(file).display().to_string();
        let [chain, key] = ["pem", "key"].map(|kind| path(format!("{name}.{kind}")));
        Certificate { chain, key, authority: path("authority.pem".into()) }
    }

    fn make(&self, name: &str, options: &str) {
        let line = format!(
            "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        );
        let made = Command::new(tool("openssl")).args(line.split_whitespace()).current_dir(&self.0).output();
        let made = made.expect("openssl runs");
        assert!(made.status.success(), "openssl failed:\n{}", String::from_utf8_lossy(&made.stderr));
    }
}
