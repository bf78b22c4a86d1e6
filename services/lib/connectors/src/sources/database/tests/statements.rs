use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use trawl_model::config::DatabaseType::{Mysql, Postgres, Sqlite, Sqlserver};

use crate::sources::database::statement::Statement;

#[test]
fn only_one_query_passes_validation() {
    for (database, sql, passes) in [
        (Postgres, "/* a /* b */ ; */ select ';', $x$ ; $x$, E'\\';' ; ; -- ;", true),
        (Postgres, "(SELECT 1) UNION (SELECT 2)", true),
        (Postgres, r"SELECT '\'; DROP TABLE t", false),
        (Postgres, "DELETE FROM t", false),
        (Postgres, " ; ", false),
        (Mysql, "SELECT `a;b`, '\\';' # ;", true),
        (Mysql, "SELECT 1 /*! INTO OUTFILE 'x' */", false),
        (Mysql, "SELECT 1--1 INTO OUTFILE 'x'", false),
        (Mysql, "SELECT 1 --\x0b'\nINTO OUTFILE 'x'", false),
        (Sqlite, "SELECT [into] FROM t", true),
        (Sqlserver, "SELECT [update], last_update FROM t", true),
        (Sqlserver, "SELECT 1DROP TABLE t", false),
    ] {
        assert_eq!(Statement::new(sql.into(), database, true).is_ok(), passes, "{sql}");
    }
}

#[test]
fn only_the_outermost_limit_is_taken_off() {
    for (sql, limit, left) in [
        ("SELECT 1 limit 5; -- five", Some(5), "SELECT 1"),
        ("SELECT 1 FETCH FIRST 7 ROWS ONLY", Some(7), "SELECT 1"),
        ("SELECT * FROM (SELECT 1 LIMIT 5) a", None, "SELECT * FROM (SELECT 1 LIMIT 5) a"),
        ("SELECT 1 LIMIT 5 OFFSET 2", None, "SELECT 1 LIMIT 5 OFFSET 2"),
    ] {
        let mut statement = Statement::new(sql.into(), Postgres, true).unwrap();
        assert_eq!((statement.take_limit(), statement.text()), (limit, left));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    /// Each way of hiding text is written as its database's manual has it.
    #[test]
    fn hidden_text_changes_no_verdict(text in r#"( INTO | LIMIT 3|--|[;'"`\[\]$\\()#é ]){0,8}"#) {
        let quoted = |open: &str, close: &str, text: &str| format!("{open}{}{close}", text.replace(close, &close.repeat(2)));
        let escaped = text.replace('\\', r"\\");
        let standard = [quoted("'", "'", &text), quoted("\"", "\"", &text)];
        for (database, own) in [
            (Postgres, vec![quoted("E'", "'", &escaped), format!("$t${text}$t$"), format!("/*/*{text}*/{text}*/"), format!("--{text}\r")]),
            (Mysql, vec![quoted("'", "'", &escaped), quoted("\"", "\"", &escaped), quoted("`", "`", &text), format!("#{text}\n")]),
            (Sqlite, vec![quoted("`", "`", &text), format!("[{}]", text.replace(']', "")), format!("/*/*{text}*/")]),
            (Sqlserver, vec![quoted("[", "]", &text), quoted("N'", "'", &text), format!("/*/*{text}*/{text}*/")]),
        ] {
            let comments = [format!("/*{text}*/"), format!("-- {text}\n"), format!("--\x0b{text}\n")];
            for hidden in own.iter().chain(&comments).chain(standard.iter().filter(|_| database != Mysql)) {
                let read = |end: &str| Statement::new(format!("SELECT 1, {hidden} {end}"), database, true).ok();
                prop_assert_eq!(read("").map(|mut statement| statement.take_limit()), Some(None), "{}", hidden);
                prop_assert_eq!(read("LIMIT 7").and_then(|mut statement| statement.take_limit()), Some(7), "{}", hidden);
                prop_assert!(read("; SELECT 2").is_none() && read("INTO t").is_none(), "{}", hidden);
            }
        }
    }

    #[test]
    fn any_text_gives_a_piece_of_itself_or_an_error(sql in r#"(SELECT |WITH |ORDER |E'|/\*|\*/|--|[-'"`\[\]$\\();é1 \n]){0,12}"#) {
        for database in [Postgres, Mysql, Sqlite, Sqlserver] {
            if let Ok(statement) = Statement::new(sql.clone(), database, false) {
                prop_assert!(sql.contains(statement.as_subquery().1));
            }
        }
    }
}
