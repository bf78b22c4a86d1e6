//! The filesystem collector.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::SystemTime;

use tempfile::TempDir;

use super::*;
use crate::Policy;

/// A scratch folder whose files hold their own names.
struct Tree {
    root: String,
    _folder: TempDir,
}

impl Tree {
    fn of(files: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let tree = Self { root: path_to_text(folder.path().canonicalize().unwrap()), _folder: folder };
        for file in files {
            fs::create_dir_all(tree.path(file).parent().unwrap()).unwrap();
            fs::write(tree.path(file), file).unwrap();
        }
        tree
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.root)
    }

    fn path(&self, path: &str) -> PathBuf {
        self.url(path).into()
    }

    fn context(&self, path: &str) -> SourceContext {
        context("filesystem", json!({"path": self.url(path)}))
    }

    /// A folder that not even root can list, since its path is too long.
    fn unlistable(&self, path: &str) {
        fs::create_dir_all(self.path(path)).unwrap();
        for _ in 0..20 {
            fs::create_dir(self.path("wrapper")).unwrap();
            fs::rename(self.path(path), self.path("wrapper").join("x".repeat(250))).unwrap();
            fs::rename(self.path("wrapper"), self.path(path)).unwrap();
        }
    }
}

#[tokio::test]
async fn folders_that_the_range_or_filter_rules_out_are_never_listed() {
    let tree =
        Tree::of(&["2024/06/12/web1/a.log", "2024/06/12/web1/b.txt", "2024/06/12/web1/sub/c.log", "2024/README"]);
    for ruled_out in ["2023", "2024/06/11/web1", "2024/06/13/web1", "2024/06/12/web2"] {
        tree.unlistable(ruled_out);
    }
    let filter = Some("host == 'web1' && status > 499 && source.endsWith('.log')".into());
    let cx = tree.context("${_time:%Y}/${_time:%m}/${_time:%d}/${host}/");
    let found = discover(SourceContext { listing_range: june_12(), filter, ..cx }).await;
    assert_eq!(found.under(&tree.root), ["2024/06/12/web1/a.log", "2024/06/12/web1/sub/c.log"]);
    let fields = &found.items[0].fields;
    assert_eq!(fields.keys().collect::<Vec<_>>(), ["source", "size", "mtime", "host"]);
    let part = found.collect(0).await.unwrap();
    assert_eq!((part.source, part.fields), (tree.url(&part.text), json!({"host": "web1"})));
    assert_eq!(part.reference_ms, Some(ms("2024-06-12T12:00:00Z")));
}

#[tokio::test]
async fn extractors_add_fields_that_the_filter_can_prune_by() {
    let tree = Tree::of(&["syslog.1", "auth.2"]);
    let extractors = json!([{"key": "file", "expression": "{program: value.split('.')[0]}"}]);
    let cx = context("filesystem", json!({"path": tree.url("${file}"), "extractors": extractors}));
    let found = discover(SourceContext { filter: Some("program == 'syslog'".into()), ..cx }).await;
    assert_eq!(found.under(&tree.root), ["syslog.1"]);
    assert_eq!(found.collect(0).await.unwrap().fields, json!({"file": "syslog.1", "program": "syslog"}));
}

#[tokio::test]
async fn a_path_names_a_folder_a_file_or_a_pattern() {
    let tree = Tree::of(&["in/a.log", "in/b.txt", "in/sub/c.log", "input/d.log"]);
    for (path, recurse, expected) in [
        ("in", true, &["in/a.log", "in/b.txt", "in/sub/c.log"][..]),
        ("in/", false, &["in/a.log", "in/b.txt"]),
        ("in/a.log", true, &["in/a.log"]),
        ("in/*.log", true, &["in/a.log"]),
        ("${top}/sub/", true, &["in/sub/c.log"]),
        ("${top}/", false, &["in/a.log", "in/b.txt", "input/d.log"]),
    ] {
        let found = discover(context("filesystem", json!({"path": tree.url(path), "recurse": recurse}))).await;
        assert_eq!(found.under(&tree.root), expected, "{path}");
        assert_eq!(found.collect(0).await.unwrap().text, expected[0]);
    }
}

#[tokio::test]
async fn a_missing_path_is_an_error_and_a_pattern_that_nothing_fits_is_a_warning() {
    let tree = Tree::of(&["logs/a"]);
    for path in ["typo", "typo/${host}/"] {
        assert!(discover(tree.context(path)).await.failure().message.contains(&tree.url("typo")));
    }
    let found = discover(tree.context("${_time:%Y}/")).await;
    assert!(found.under(&tree.root).is_empty() && found.warnings.contains(&tree.url("logs/")));
}

#[tokio::test]
async fn an_unreadable_folder_or_a_vanished_file_fails_alone() {
    let tree = Tree::of(&["a", "b", "z/c"]);
    tree.unlistable("m");
    let found = discover(tree.context("")).await;
    assert!(found.failure().message.contains(&tree.url("m/")));
    assert_eq!(found.items.len(), 3);
    fs::remove_file(tree.path("a")).unwrap();
    let failure = found.collect(0).await.unwrap_err();
    assert!(failure.fault == Fault::Permanent && failure.message.contains(&tree.url("a")));
    assert_eq!(found.collect(1).await.unwrap().text, "b");
}

#[tokio::test]
async fn a_link_is_followed_only_where_the_path_names_it() {
    let tree = Tree::of(&["real/a"]);
    symlink("real", tree.path("in")).unwrap();
    symlink(".", tree.path("real/loop")).unwrap();
    let found = discover(tree.context("in")).await;
    assert_eq!(found.under(&tree.root), ["in/a"]);
    assert!(found.warnings.contains("in/loop is a symbolic link"));
}

#[tokio::test]
async fn trawl_collects_none_of_its_own_files() {
    let tree =
        Tree::of(&["in/.hidden", "in/.trawl-t-1-0.gz.tmp", "in/data/key", "in/database", "in/out/a", "in/outer"]);
    symlink("in", tree.path("link")).unwrap();
    let policy = Arc::new(Policy { private_paths: vec![tree.path("in/data")], ..Policy::default() });
    let context =
        |path| SourceContext { policy: policy.clone(), outputs: vec![tree.url("in/out")], ..tree.context(path) };
    let found = discover(context("link")).await;
    assert_eq!(found.under(&tree.root), ["link/.hidden", "link/database", "link/outer"]);

    fs::remove_file(tree.path("in/outer")).unwrap();
    symlink("data/key", tree.path("in/outer")).unwrap();
    assert!(found.collect(2).await.unwrap_err().message.contains("Trawl's own"));
    for path in ["link/data", "in/outer"] {
        assert!(discover(context(path)).await.failure().message.contains("Trawl's own"), "{path}");
    }
}

#[tokio::test]
async fn a_job_that_would_read_what_it_writes_is_refused() {
    let tree = Tree::of(&["in/a"]);
    let writing_to = |output| SourceContext { outputs: vec![tree.url(output)], ..tree.context("in") };
    assert!(discover(writing_to("in")).await.failure().message.contains("its own output"));
    assert!(discover(writing_to("in/a")).await.failure().message.contains("must be a folder"));
    assert_eq!(discover(writing_to("")).await.under(&tree.root), ["in/a"]);

    let partitioned = json!({"kind": "Destination", "id": "lake", "type": "filesystem", "destPath": tree.root});
    let catalog = Arc::new(Catalog::ready(&[trawl_model::Object::from_value("test", partitioned).unwrap()]).unwrap());
    assert!(discover(SourceContext { catalog, ..writing_to("") }).await.failure().message.contains("its own output"));
}

#[tokio::test]
async fn a_file_replaced_after_listing_is_read_as_it_is_and_not_deleted() {
    let tree = Tree::of(&["a", "b"]);
    let found = discover(tree.context("")).await;
    let modified = fs::metadata(tree.path("a")).unwrap().modified().unwrap();
    fs::write(tree.path("new"), "A").unwrap();
    fs::File::open(tree.path("new")).unwrap().set_modified(modified).unwrap();
    fs::rename(tree.path("new"), tree.path("a")).unwrap();
    assert_eq!(found.collect(0).await.unwrap().text, "A");
    for index in [0, 1, 1] {
        found.remove(index).await;
    }
    assert_eq!(discover(tree.context("")).await.under(&tree.root), ["a"]);
}

#[tokio::test]
async fn only_a_file_changed_lately_may_grow() {
    let tree = Tree::of(&["new", "old"]);
    fs::File::open(tree.path("old")).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(9)).unwrap();
    let found = discover(tree.context("")).await;
    let (new, old) = (found.collect(0).await.unwrap(), found.collect(1).await.unwrap());
    assert_eq!((new.may_grow, old.may_grow, old.reference_ms), (true, false, Some(9000)));
}
