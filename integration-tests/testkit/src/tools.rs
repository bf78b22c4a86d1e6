//! Finds the programs that tests run.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The path of an installed program, such as `grpcurl`. Fails the test if there is none.
pub fn tool(name: &str) -> PathBuf {
    installed(name).next().unwrap_or_else(|| missing(name))
}

/// Every copy of a program: on `PATH`, in Debian's folders for servers and in the checkout's `.tools/bin`.
pub(crate) fn installed(name: &str) -> impl Iterator<Item = PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    folders.extend(versions.map(|version| version.path().join("bin")));
    folders.push("/usr/sbin".into());
    folders.push(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/bin"));
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| path.is_file())
}

pub(crate) fn missing(what: &str) -> ! {
    panic!("this test needs {what}, which was not found: run `make test`, which installs it")
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "run `make test`")]
    fn a_missing_program_fails_the_test_and_says_what_to_do() {
        super::tool("trawl-no-such-program");
    }
}
