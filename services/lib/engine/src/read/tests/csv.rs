//! CSV as people save it.

use super::*;

fn rows(text: &str) -> Value {
    read(&of_type("csv"), text).fields()
}

#[test]
fn quotes_hold_delimiters_line_breaks_and_quotes() {
    let text = "\u{feff}name,\"city, state\",note\r\nZoë,\"Austin, TX\",\"two\r\nlines\"\r\n\r\n,,\r\n5\" disk,,\"a \"\"b\"\"\"";
    let expected = json!([
        {"name": "Zoë", "city, state": "Austin, TX", "note": "two\r\nlines"},
        {"name": "5\" disk", "city, state": "", "note": "a \"b\""},
    ]);
    assert_eq!(rows(text), expected);
}

#[test]
fn every_spelling_gives_the_clean_result() {
    let clean = json!([{"id": "1", "price": "2,5"}, {"id": "2", "price": "3,5"}]);
    for text in [
        "id,price\n1,\"2,5\"\n2,\"3,5\"\n",
        "id;price\r1;2,5\r2;3,5",
        "id,price,\n1,\"2,5\",\n2,\"3,5\",\n",
        "id;price\n1;2,5;\n2;3,5;;\n",
        "id, price\n1, \"2,5\"\n2, \"3,5\"\n",
        "\"id\" ; \"price\" ;\n1    ; 2,5     ;\n2    ; 3,5     ;\n",
        "id;price\r\n1;2,5\r\n2;3,5\r\n\x1A",
        "id;price\r\n1;2,5\r\n2;3,5\x1A",
        "\u{feff}id;price\n1;2,5\n\u{feff}\"id\";\"price\";\n2;3,5\nid;price",
        "```csv\nid;price\n1;2,5\n2;3,5\n```\n",
        "id\tprice\n1\t2,5\n2\t3,5\n",
        "sep=;\r\nid;price\r\n1;2,5\r\n;\r\n2;3,5\r\n",
        "\n\nPrices\nid;price\n1;2,5\n2;3,5\n",
        "Prices, spring;\n;\nid;price\n1;2,5\n2;3,5\n",
        "\"Prices, spring\",\nMade today,\n,\nid , price\n1,\"2,5\"\n2,\"3,5\"\n",
    ] {
        assert_eq!(rows(text), clean, "{text:?}");
        assert_eq!(read(&rule(json!({"type": "csv", "delimiter": ","})), text).fields(), clean, "{text:?}");
    }
    assert_eq!(rows("Made,today\n\na,b,c,d\n1,2,3,4\n"), json!([{"a": "1", "b": "2", "c": "3", "d": "4"}]));
    assert_eq!(rows("a;\"b, c\"\n1;\"x, y\"\n"), json!([{"a": "1", "b, c": "x, y"}]));
}

#[test]
fn a_file_of_one_column_keeps_its_header() {
    assert_eq!(
        rows("note\nup; fine\nagain\nmore\n"),
        json!([{"note": "up; fine"}, {"note": "again"}, {"note": "more"}])
    );
    assert_eq!(rows("price\n1,5\n2,5\n").as_array().unwrap().len(), 2);
}

#[test]
fn odd_names_and_ragged_rows_lose_no_value() {
    let expected = json!([{"a": "1", "field_2": "2", "a_3": "3", "a_2": "4", "4": "5"}, {"a": "6"}]);
    assert_eq!(rows("a,,a,a_2\n1,2,3,4,5\n6\n"), expected);
    assert_eq!(rows("a,b\n1,\"open\n2,3\n"), json!([{"a": "1", "b": "\"open\n2", "2": "3"}]));
}

#[test]
fn the_rule_names_the_special_characters() {
    let rules =
        rule(json!({"type": "csv", "delimiter": ":", "quoteChar": "'", "escapeChar": "\\", "maxEventBytes": 5}));
    let outcome = read(&rules, "a:b,c,d\n'it\\'s:\\\\':'C\\x'\n");
    assert_eq!(outcome.fields(), json!([{"a": "it's:\\", "b,c,d": "C\\x"}]));
}

#[test]
fn spaces_are_layout_only_if_the_header_shows_it() {
    assert_eq!(rows("a,b, c\n1, 2, 3 \n"), json!([{"a": "1", "b": " 2", "c": " 3 "}]));
    let (rules, start) = (of_type("csv"), "a, b\n1, \" x,\ny \"\n");
    let first = follow(&rules, start, None);
    assert_eq!(first.fields(), json!([{"a": "1", "b": " x,\ny "}]));
    assert_eq!(follow(&rules, format!("{start}2, \n"), first.ends.last()).fields(), json!([{"a": "2", "b": ""}]));
}

#[test]
fn a_header_is_known_again_after_a_resume_but_a_row_that_resembles_it_is_kept() {
    let (rules, start) = (of_type("csv"), ",a,a\n1,2,3\n");
    let first = follow(&rules, start, None);
    assert_eq!(follow(&rules, format!("{start},a,a\n,a,b\n"), first.end()).raws(), [",a,b"]);
    assert_eq!(rows("name\nname\n"), json!([{"name": "name"}]));
}

#[test]
fn of_a_header_in_two_rows_the_lower_names_the_columns() {
    let clean = json!([{"host": "web", "user": "kim", "min": "1", "max": "2"}]);
    for header in [
        "Who,,Load,\nhost,user,min,max",
        "Who,Who,Load,Load\nhost,user,min,max",
        "Report,,,\n\nWho,,Load,\nhost,user,min,max",
    ] {
        assert_eq!(rows(&format!("{header}\nweb,kim,1,2\n")), clean, "{header}");
    }
    assert_eq!(rows("host,Load,\n,min,max\nweb,1,2\n"), json!([{"host": "web", "min": "1", "max": "2"}]));
    for one_row in [",a,b\nx,NA,NA\ny,1,2\n", "a,,c\nx,y,z\nu,v,w\n", "a,,c\nx,y,1\nu,v,2\n"] {
        assert_eq!(rows(one_row).as_array().unwrap().len(), 2, "{one_row}");
    }
}
