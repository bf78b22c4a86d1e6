use std::time::Duration;

use super::*;
use crate::sources::database::test_connection;

#[tokio::test]
async fn a_bad_query_or_column_gives_the_databases_own_message() {
    for (kind, syntax, missing) in [
        (Postgres, "syntax error at", "column q.nope does not exist"),
        (Mysql, "You have an error in your SQL syntax", "Unknown column 'q.nope'"),
        (Sqlite, "syntax error", "no such column: q.nope"),
    ] {
        let mut case = Case::numbered(kind, 1, "0").await.tracking("id", "SELECT * FROM FROM t");
        assert!(case.failure().await.contains(syntax));
        let failure = case.tracking("nope", "SELECT * FROM t").failure().await;
        assert!(failure.contains(missing), "{failure}");
    }
}

#[tokio::test]
async fn a_column_that_does_not_sort_as_numbers_or_times_cannot_be_tracked() {
    let mut case = Case::numbered(Postgres, 10, "0").await.tracking("id", "SELECT id::text FROM t");
    assert!(case.failure().await.contains("must hold numbers or times"));
}

#[tokio::test]
async fn the_connection_test_reports_a_wrong_password_without_it() {
    let mut case = Case::new(Mysql, "CREATE USER reader IDENTIFIED BY 'right/one'").await;
    let server = case.url.rsplit_once('/').unwrap().0.to_owned();
    for (password, expected) in
        [("right%2Fone", None), ("marker%40x", Some("Access denied")), ("12/marker", Some("%2F"))]
    {
        case.connection["connectionString"] = server.replace("root", &format!("reader:{password}")).into();
        let cx = case.job().context;
        match (test_connection(&cx.catalog.connections["db"], &cx.env, &cx.policy).await, expected) {
            (Ok(()), None) => {}
            (Err(message), Some(expected)) if message.contains(expected) && !message.contains("marker") => {}
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn a_connection_that_asks_for_tls_never_goes_without() {
    for (kind, option) in [(Postgres, "sslmode=require"), (Mysql, "ssl-mode=required"), (Mysql, "ssl=true")] {
        let mut case = Case::numbered(kind, 1, "0").await;
        case.connection["connectionString"] = format!("{}?{option}", case.url).into();
        let failure = case.failure().await;
        assert!(failure.contains("TLS") || failure.contains("the option `ssl`"), "{failure}");
    }
}

#[tokio::test]
async fn the_database_refuses_a_query_that_writes() {
    for (kind, function, query) in [
        (Postgres, "CREATE FUNCTION f() RETURNS bigint AS 'DELETE FROM t RETURNING id' LANGUAGE sql", "SELECT f()"),
        (Mysql, "CREATE FUNCTION f() RETURNS int BEGIN DELETE FROM t; RETURN 1; END", "SELECT f()"),
        (Sqlite, "SELECT 1", "WITH a AS (SELECT 1) DELETE FROM t RETURNING id"),
    ] {
        let mut case = Case::numbered(kind, 1, "0").await;
        case.sql(function).await;
        case.conf["query"] = query.into();
        let failure = case.failure().await.to_lowercase().replace(['-', ' '], "");
        assert!(failure.contains("readonly"), "{failure}");
        assert_eq!(case.number("SELECT count(*) FROM t").await, 1);
    }
}

#[tokio::test]
async fn sqlite_opens_none_of_trawls_own_files() {
    let own = Case::numbered(Sqlite, 1, "0").await;
    let mut case = Case::numbered(Sqlite, 1, "0").await;
    let file = std::fs::read_dir(&own.folder).unwrap().next().unwrap().unwrap().path();
    case.policy =
        Arc::new(Policy { private_paths: vec![own.folder.path().canonicalize().unwrap()], ..Policy::default() });
    case.conf["query"] = format!("ATTACH '{}' AS own; SELECT * FROM own.t", file.display()).into();
    case.conf["queryValidationEnabled"] = false.into();
    assert!(case.failure().await.contains("too many attached databases"));

    let link = case.folder.path().join("link.db");
    std::os::unix::fs::symlink(file, &link).unwrap();
    case.connection["connectionString"] = link.to_str().into();
    assert!(case.failure().await.contains("closed to jobs"));
}

/// Waits until `count` of the database's queries wait for a lock.
async fn until_waiting(case: &mut Case, count: i64) {
    let waiting = match case.kind {
        Postgres => {
            "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        }
        _ => {
            "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%' AND db = database()"
        }
    };
    let wait = async {
        while case.number(waiting).await != count {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never happened");
}

#[tokio::test]
async fn a_query_that_waits_on_a_lock_is_cancelled_on_the_server_by_a_stop_or_a_timeout() {
    for (kind, lock) in [(Postgres, "BEGIN; LOCK TABLE t"), (Mysql, "LOCK TABLES t WRITE")] {
        let mut case = Case::numbered(kind, 1, "0").await;
        let mut holder = connect(&case.url).await;
        sqlx::raw_sql(lock).execute(&mut holder).await.unwrap();
        let job = case.job();
        tokio::select! {
            _ = job.run() => panic!("the lock held nothing up"),
            () = until_waiting(&mut case, 1) => {}
        }
        until_waiting(&mut case, 0).await;

        case.connection["requestTimeout"] = 200.into();
        assert!(case.failure().await.contains("requestTimeout"));
        until_waiting(&mut case, 0).await;
    }
}

#[tokio::test]
async fn a_server_that_says_nothing_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let mut case = Case::numbered(Sqlite, 1, "0").await;
    for (kind, string) in [
        ("postgres", format!("postgres://u@{address}/d")),
        ("mysql", format!("mysql://u@{address}/d")),
        ("sqlserver", format!("Server=127.0.0.1,{}; User Id=u; Password=p", address.port())),
    ] {
        case.connection =
            json!({"id": "db", "databaseType": kind, "connectionString": string, "connectionTimeout": 50});
        let failure = case.failure().await;
        assert!(failure.contains("connectionTimeout"), "{failure}");
    }
}
