use super::*;

/// Checks the JSON of each value, as a query gives it and as a statement that may write does.
async fn assert_values(mut case: Case, expected: &[&str]) {
    for query in ["SELECT * FROM t", "SELECT 1 FROM t WHERE 1 = 0; SELECT * FROM t"] {
        (case.conf["query"], case.conf["queryValidationEnabled"]) = (query.into(), (!query.contains(';')).into());
        let rows = case.rows().await;
        let values: Vec<_> = rows[0].as_object().unwrap().values().map(Value::to_string).collect();
        assert_eq!(values, expected, "{query}");
    }
}

#[tokio::test]
async fn postgres_values_arrive_without_loss() {
    let values = [
        ("12.3456::numeric", "12.3456"),
        ("1.50::numeric(9, 2)", "1.50"),
        ("'NaN'::numeric", r#""NaN""#),
        ("(-9223372036854775807 - 1)::int8", "-9223372036854775808"),
        ("-2::int2", "-2"),
        ("0.1::real", "0.1"),
        ("'-Infinity'::float8", r#""-Infinity""#),
        ("true", "true"),
        ("NULL::inet", "null"),
        (r#"E'a\n"é"\\'"#, r#""a\n\"é\"\\""#),
        (r#"E'{"a":\n [1.10]}'::json"#, r#"{"a":[1.10]}"#),
        (r#"'"b"'::jsonb"#, r#""b""#),
        (r"'\x00ff'::bytea", r#""\\x00ff""#),
        ("'2024-06-12 16:23:01.5+02'::timestamptz", r#""2024-06-12T14:23:01.5Z""#),
        ("'1969-12-31 23:59:59.999999'::timestamp", r#""1969-12-31T23:59:59.999999""#),
        ("'9999-12-31 23:59:59'::timestamp", r#""9999-12-31T23:59:59""#),
        ("'infinity'::timestamptz", r#""infinity""#),
        ("'2024-06-12'::date", r#""2024-06-12""#),
        ("'14:23:01+02'::timetz", r#""14:23:01+02""#),
        ("interval '1 day 2 hours'", r#""1 day 02:00:00""#),
        ("'192.0.2.1'::inet", r#""192.0.2.1""#),
        ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#),
        ("ARRAY[[1, NULL], [3, 4]]", "[[1,null],[3,4]]"),
        (r#"ARRAY['a,"b', 'NULL', '', NULL]"#, r#"["a,\"b","NULL","",null]"#),
        ("ARRAY[]::int[]", "[]"),
        ("'sad'::mood", r#""sad""#),
        ("ROW(NULL, NULL)::pair", r#""(,)""#),
        ("int4range(1, 5)", r#""[1,5)""#),
        ("'a b'::tsvector", r#""'a' 'b'""#),
    ];
    let list: Vec<_> = values.iter().enumerate().map(|(index, (sql, _))| format!("{sql} AS c{index}")).collect();
    let types = "CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE pair AS (a int, b int)";
    let mut case = Case::new(Postgres, &format!("{types}; CREATE TABLE t AS SELECT {}", list.join(", "))).await;
    // A range has parameters, so its rows do not come by `COPY`.
    let copied = case.rows().await;
    case.conf["partitionColumn"] = "c4".into();
    assert_eq!(case.rows().await, copied);
    case.conf.as_object_mut().unwrap().remove("partitionColumn");
    assert_values(case, &values.map(|(_, json)| json)).await;
}

#[tokio::test]
async fn a_multirange_is_refused_with_the_way_round() {
    let mut case = Case::new(Postgres, "CREATE TABLE t AS SELECT '{[1,3)}'::int4multirange AS r").await;
    assert!(case.failure().await.contains("cast it to text"));
}

#[tokio::test]
async fn mysql_values_arrive_without_loss() {
    let values = [
        ("int unsigned", "4000000000", "4000000000"),
        ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
        ("mediumint", "-5", "-5"),
        ("tinyint(1)", "-7", "-7"),
        ("decimal(30, 4)", "12345678901234567890.0120", "12345678901234567890.0120"),
        ("decimal(6, 2) zerofill", "0.5", "0.50"),
        ("float", "0.1", "0.1"),
        ("double", "NULL", "null"),
        ("bit(12)", "b'100000000001'", "2049"),
        ("year", "2024", "2024"),
        ("date", "'2024-06-12'", r#""2024-06-12""#),
        ("datetime", "'0000-00-00'", r#""0000-00-00 00:00:00""#),
        ("datetime", "'2024-06-12'", r#""2024-06-12T00:00:00""#),
        ("timestamp(6)", "'2024-06-12 14:23:01.000001'", r#""2024-06-12T14:23:01.000001Z""#),
        ("time(1)", "'-100:02:03.5'", r#""-100:02:03.500000""#),
        ("time", "'00:00:00'", r#""00:00:00""#),
        ("text COLLATE utf8mb4_bin", "'é😀'", r#""é😀""#),
        ("set('a', 'b')", "'a,b'", r#""a,b""#),
        ("enum('a', 'b')", "'b'", r#""b""#),
        ("blob", "x'6100'", r#""\\x6100""#),
    ];
    let columns: Vec<_> = values.iter().enumerate().map(|(index, (of, ..))| format!("c{index} {of}")).collect();
    let (columns, row) = (columns.join(", "), values.map(|(_, sql, _)| sql).join(", "));
    let case = Case::new(Mysql, &format!("CREATE TABLE t ({columns}); INSERT INTO t VALUES ({row})")).await;
    assert_values(case, &values.map(|(.., json)| json)).await;
}

#[tokio::test]
async fn a_sqlite_value_keeps_its_own_type_whatever_its_column_declares() {
    let setup = "CREATE TABLE t (a int, b int, c boolean, d text, e text, f date, g text); \
                 INSERT INTO t VALUES ('x', 1.5, 7, x'6100', CAST(x'ff' AS text), NULL, '')";
    let expected = [r#""x""#, "1.5", "7", r#""\\x6100""#, r#""\\xff""#, "null", r#""""#];
    assert_values(Case::new(Sqlite, setup).await, &expected).await;
}

#[tokio::test]
async fn columns_of_one_name_are_all_kept() {
    for kind in ALL {
        let mut case = Case::numbered(kind, 1, "0").await;
        case.conf["query"] = "SELECT 1 AS a, 2 AS a, 3 AS a_2".into();
        assert_eq!(case.rows().await, [json!({"a": 1, "a_3": 2, "a_2": 3})]);
    }
}
