use super::*;

const NONE: [u64; 0] = [];

fn up_to(count: u64) -> Vec<u64> {
    (1..=count).collect()
}

#[tokio::test]
async fn each_run_takes_the_new_rows_however_the_query_is_written() {
    let unordered = "`SELECT * FROM t WHERE id >= ${state.id?.value ?? 0}; -- newest`";
    for kind in ALL {
        for query in [NEW_ROWS, unordered, "SELECT * FROM t ORDER BY id DESC"] {
            let mut case = Case::numbered(kind, 5, "0").await.tracking("id", query);
            assert_eq!(case.ids().await, up_to(5));
            assert_eq!(case.memory.state, json!({"id": {"value": 5}}));
            assert_eq!(case.ids().await, NONE);
            case.sql("INSERT INTO t VALUES (7, 0), (6, 0)").await;
            assert_eq!(case.ids().await, [6, 7]);
            case.memory.state = json!({"id": {"value": 4}});
            assert_eq!(case.ids().await, [5, 6, 7]);
        }
    }
}

#[tokio::test]
async fn a_transaction_that_commits_out_of_order_is_delivered_once() {
    for kind in SERVERS {
        let mut case = Case::numbered(kind, 1, "0").await.tracking("id", NEW_ROWS);
        let mut slow = connect(&case.url).await;
        sqlx::raw_sql("BEGIN; INSERT INTO t VALUES (2, 0)").execute(&mut slow).await.unwrap();
        case.sql("INSERT INTO t VALUES (3, 0)").await;
        assert_eq!((case.ids().await, case.ids().await), (vec![1, 3], vec![]));
        slow.execute("COMMIT").await.unwrap();
        assert_eq!((case.ids().await, case.ids().await), (vec![2], vec![]));
    }
}

#[tokio::test]
async fn a_row_that_ties_is_delivered_once_even_if_it_equals_another() {
    for kind in ALL {
        let mut case = Case::numbered(kind, 2, "5").await.tracking("V", "SELECT * FROM t");
        assert_eq!(case.ids().await, [1, 2]);
        case.sql("INSERT INTO t VALUES (2, 5), (3, 5)").await;
        assert_eq!((case.ids().await, case.ids().await), (vec![2, 3], vec![]));
    }
}

#[tokio::test]
async fn neither_an_update_nor_a_new_column_makes_a_row_late() {
    let mut case = Case::numbered(Sqlite, 3, "7").await.tracking("id", NEW_ROWS);
    case.rows().await;
    case.sql("UPDATE t SET v = 8 WHERE id = 2").await;
    assert_eq!(case.ids().await, NONE);

    let mut case = Case::numbered(Sqlite, 3, "7").await.tracking("v", "SELECT * FROM t");
    case.rows().await;
    case.sql("ALTER TABLE t ADD COLUMN note text").await;
    assert_eq!(case.ids().await, NONE);
}

#[tokio::test]
async fn a_read_that_dies_resumes_between_values_with_each_row_once() {
    for kind in ALL {
        let mut case = Case::numbered(kind, 3000, "n - n % 70").await.tracking("v", "SELECT * FROM t");
        assert_eq!(ids(&case.run_dying_after(2).await.unwrap()), up_to(3000));
        assert_eq!(case.ids().await, NONE);
    }
}

#[tokio::test]
async fn the_runs_after_cancelled_ones_deliver_only_the_rest() {
    let mut random = fastrand::Rng::with_seed(7);
    for kind in ALL {
        for partition_column in [None, Some("id"), Some("p")] {
            let query = "SELECT id, v, NULLIF(id % 50, 7) AS p FROM t";
            let mut case = Case::numbered(kind, 3000, "NULLIF(n - n % 7, 0)").await.tracking("v", query);
            let mut rows = Vec::new();
            for partitions in [3, 4] {
                if let Some(column) = partition_column {
                    (case.conf["partitionColumn"], case.conf["partitions"]) = (column.into(), partitions.into());
                }
                rows.extend(case.run_cancelled(|| random.usize(..4)).await);
                assert_eq!(case.memory.state, json!({}));
            }
            assert!((1..3000).contains(&rows.len()), "{} rows came before the last run", rows.len());
            case.conf["query"] = format!("{query} LIMIT 100").into();
            rows.extend(case.rows().await);
            case.conf["query"] = query.into();
            rows.extend(case.rows().await);
            assert_eq!(ids(&rows), up_to(3000), "{kind:?}, split by {partition_column:?}");
            assert_eq!((case.ids().await, &case.memory.state), (vec![], &json!({"v": {"value": 2996}})));
        }
    }
}

#[tokio::test]
async fn a_row_that_commits_among_those_of_a_cancelled_job_is_delivered_once() {
    let mut case = Case::new(Sqlite, "CREATE TABLE t (id bigint); INSERT INTO t VALUES (1), (3)").await;
    case = case.tracking("id", NEW_ROWS);
    assert_eq!(ids(&case.run_cancelled(|| usize::MAX).await), [1, 3]);
    case.sql("INSERT INTO t VALUES (2), (4)").await;
    assert_eq!([case.ids().await, case.ids().await, case.ids().await], [vec![4], vec![2], vec![]]);
}

#[tokio::test]
async fn very_many_rows_of_one_value_arrive_once_and_leave_a_small_state() {
    let mut case = Case::numbered(Postgres, 100_500, "1").await.tracking("v", "SELECT * FROM t");
    assert_eq!(case.ids().await, up_to(100_500));
    assert!(case.log.contains("more than 100000 rows") && case.memory.fingerprints.len() < 100, "{}", case.log);
    assert_eq!(case.ids().await, NONE);
}

#[tokio::test]
async fn a_limit_takes_the_lowest_rows_and_never_parts_those_of_one_value() {
    for kind in ALL {
        let query = "`SELECT * FROM t WHERE v > ${state.v?.value ?? -1} LIMIT 3`";
        let mut case = Case::numbered(kind, 9, "n - n % 2").await.tracking("v", query);
        assert_eq!((case.ids().await, case.ids().await), (vec![1, 2, 3], vec![4, 5, 6, 7]));
        case.sql("INSERT INTO t VALUES (10, 5)").await;
        assert_eq!((case.ids().await, case.ids().await), (vec![8, 9, 10], vec![]));
    }
}

#[tokio::test]
async fn a_row_that_changes_between_runs_neither_hides_another_nor_is_lost() {
    let mut case = Case::numbered(Postgres, 4, "n").await.tracking("v", "SELECT * FROM t LIMIT 1");
    let mut seen = case.ids().await;
    case.sql("UPDATE t SET v = 5 WHERE id = 1").await;
    for _ in 0..5 {
        seen.extend(case.ids().await);
    }
    assert_eq!(seen, [1, 2, 3, 4, 1]);
}

#[tokio::test]
async fn the_saved_value_has_the_full_precision_of_the_column() {
    let (time, wide) = ("'2024-06-12 14:23:01.123456'", "12345678901234567890.000000001");
    for (kind, of, value, saved) in [
        (Postgres, "timestamptz", time, r#""2024-06-12T14:23:01.123456Z""#),
        (Postgres, "date", "'2024-06-12'", r#""2024-06-12""#),
        (Postgres, "numeric", wide, wide),
        (Postgres, "real", "0.1", "0.10000000149011612"),
        (Mysql, "timestamp(6)", time, r#""2024-06-12T14:23:01.123456""#),
        (Mysql, "decimal(40, 9)", wide, wide),
        (Mysql, "bigint unsigned", "18446744073709551615", "18446744073709551615"),
        (Mysql, "float", "0.1", "0.10000000149011612"),
        (Sqlite, "text", "'2024-06-12 14:23:01.1234567'", r#""2024-06-12 14:23:01.1234567""#),
        (Sqlite, "integer", "9007199254740993", "9007199254740993"),
    ] {
        let query = "`SELECT * FROM t ${state.v ? `WHERE v > '${state.v.value}'` : ''}`";
        let setup = format!("CREATE TABLE t (id int, v {of}); INSERT INTO t VALUES (1, {value})");
        let mut case = Case::new(kind, &setup).await.tracking("v", query);
        assert_eq!((case.ids().await, case.ids().await), (vec![1], vec![]), "{of}");
        assert_eq!(case.memory.state["v"]["value"].to_string(), saved);
        case.sql(&format!("INSERT INTO t VALUES (2, {value})")).await;
        assert_eq!((case.ids().await, case.ids().await), (vec![2], vec![]), "{of}");
    }
}

#[tokio::test]
async fn local_times_at_a_clock_change_take_the_offset_from_before_it() {
    for (kind, of) in [(Postgres, "timestamp"), (Mysql, "datetime")] {
        let rows = "(1, '2024-03-10 02:30'), (2, '2024-11-03 01:30')";
        let setup = format!("CREATE TABLE t (id int, v {of}); INSERT INTO t VALUES {rows}");
        let mut case = Case::new(kind, &setup).await.tracking("v", "SELECT * FROM t");
        case.conf["timezone"] = "America/New_York".into();
        let rows = case.rows().await;
        assert_eq!([&rows[0]["v"], &rows[1]["v"]], ["2024-03-10T02:30:00-05:00", "2024-11-03T01:30:00-04:00"]);
        assert_eq!(case.memory.state["v"]["value"], "2024-11-03T01:30:00");
        assert!(case.log.contains("run backwards"), "{}", case.log);
    }
}

#[tokio::test]
async fn rows_without_a_value_are_delivered_by_the_first_run_only() {
    for kind in ALL {
        let mut case = Case::numbered(kind, 3, "nullif(n, 2)").await.tracking("v", "SELECT * FROM t");
        assert_eq!(case.ids().await, up_to(3));
        assert!(case.log.contains("some rows have no `v`"));
        assert_eq!(case.ids().await, NONE);
    }
}

#[tokio::test]
async fn a_statement_that_may_write_runs_once_and_its_greatest_value_is_kept() {
    let query = "`UPDATE t SET v = v + 1; SELECT * FROM t WHERE id > ${state.id?.value ?? 0} ORDER BY id DESC`";
    for kind in ALL {
        let mut case = Case::numbered(kind, 3, "0").await.tracking("id", query);
        case.conf["queryValidationEnabled"] = false.into();
        assert_eq!((case.ids().await, case.ids().await), (up_to(3), vec![]));
        assert_eq!(case.number("SELECT max(v) FROM t").await, 2);
    }
}

#[tokio::test]
async fn partitions_cover_each_row_once() {
    for kind in ALL {
        let mut case = Case::numbered(kind, 500, "nullif(n % 50, 7)").await;
        case.conf["partitionColumn"] = "v".into();
        assert_eq!(
            case.job().discover().await.unwrap().iter().filter(|item| item.fields["rows"] == "range").count(),
            8
        );
        assert_eq!(case.ids().await, up_to(500));

        let mut case = case.tracking("id", NEW_ROWS);
        case.sql("DELETE FROM t WHERE id = 250").await;
        assert_eq!((case.ids().await.len(), case.ids().await), (499, vec![]));
        case.sql("INSERT INTO t VALUES (250, 1), (501, 99)").await;
        assert_eq!((case.ids().await, case.ids().await), (vec![250, 501], vec![]));
    }
}

#[tokio::test]
async fn partitions_of_times_stop_at_the_value_that_discovery_saw() {
    let setup = "CREATE TABLE t AS SELECT n AS id, timestamptz '2024-06-12' + n * interval '1 hour' AS v \
                 FROM generate_series(1, 40) n";
    let mut case = Case::new(Postgres, setup).await.tracking("id", NEW_ROWS);
    case.conf["partitionColumn"] = "v".into();
    let (job, mut seen) = (case.job(), Vec::new());
    let items = job.discover().await.unwrap();
    case.sql("INSERT INTO t VALUES (41, now())").await;
    for item in &items[1..] {
        let mut task = Task { parts_left: usize::MAX, ..Task::default() };
        job.source().await.collect(item, None, &mut task, &job.log).await.unwrap();
        assert!((4..=6).contains(&task.rows.len()));
        seen.extend(task.rows);
    }
    assert_eq!(ids(&seen), up_to(40));
}
