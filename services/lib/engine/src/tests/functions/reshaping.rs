//! `rename`, `flatten` and `numerify`.

use super::*;

fn pairs(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(from, to)| json!({"currentName": from, "newName": to})).collect()
}

#[test]
fn rename_moves_fields_and_never_loses_one() {
    let conf = json!({"rename": pairs(&[("a", "a.inner"), ("b.c", "'x y'"), ("gone", "n"), ("n", "text.n")])});
    let record = json!({"a": 1, "b": {"c": 2}, "n": 3, "text": "t"});
    assert_eq!(after("rename", conf, record), json!({"a": {"inner": 1}, "b": {}, "x y": 2, "n": 3, "text": "t"}));
}

#[test]
fn the_rename_expression_comes_second_and_sees_the_event() {
    let expression = "name == 'a' ? 'b' : name == 'b' ? 'a' : value == 3 ? __e.name : undefined";
    let conf = json!({"rename": pairs(&[("z", "a")]), "renameExpr": expression});
    let record = json!({"z": 1, "b": 2, "c": 3, "name": "new"});
    assert_eq!(after("rename", conf, record), json!({"b": 1, "a": 2, "new": 3, "name": "new"}));
}

#[test]
fn rename_works_in_the_parents_that_are_named() {
    let record = || json!({"k": 0, "a": {"k": 1, "b": {"k": 2}}, "list": [{"k": 3}]});
    let renamed = |parents: Value, depth: u32| {
        after(
            "rename",
            json!({"baseFields": parents, "wildcardDepth": depth, "rename": pairs(&[("k", "K")])}),
            record(),
        )
    };
    assert_eq!(renamed(json!(["a.b"]), 0), json!({"k": 0, "a": {"k": 1, "b": {"K": 2}}, "list": [{"k": 3}]}));
    assert_eq!(renamed(json!(["*"]), 0), json!({"k": 0, "a": {"K": 1, "b": {"k": 2}}, "list": [{"k": 3}]}));
    assert_eq!(renamed(json!(["*"]), 5), json!({"k": 0, "a": {"K": 1, "b": {"K": 2}}, "list": [{"K": 3}]}));
    let upper = after("rename", json!({"baseFields": ["a"], "renameExpr": "name.toUpperCase()"}), record());
    assert_eq!(upper["a"], json!({"K": 1, "B": {"k": 2}}));
}

#[test]
fn flatten_names_each_value_by_its_path() {
    let record = || json!({"a": [{"b": 1}, 2], "c": {"d": {"e": 3}, "none": {}}, "n": 4});
    assert_eq!(after("flatten", json!({}), record()), json!({"a_0_b": 1, "a_1": 2, "c_d_e": 3, "c_none": {}, "n": 4}));
    let conf = json!({"fields": ["c*"], "prefix": "p.", "delimiter": ".", "depth": 1});
    assert_eq!(
        after("flatten", conf, record()),
        json!({"a": [{"b": 1}, 2], "p.c.d": {"e": 3}, "p.c.none": {}, "n": 4})
    );
}

#[test]
fn numerify_converts_decimal_numbers_with_all_their_digits() {
    let numbers = json!(["007", " -1.50 ", "+.5", "5.", "-0", "1e3", "30000000000000000001"]);
    let others = json!(["", " ", "0x1f", "1,000", "NaN", "inf", "12e999", "1.2.3", "-", true]);
    let event = after("numerify", json!({}), json!({"numbers": numbers, "others": others}));
    assert_eq!(event["numbers"], "[7,-1.5,0.5,5,0,1e3,30000000000000000001]".parse::<Value>().unwrap());
    assert_eq!(event["others"], others);
}

#[test]
fn numerify_selects_and_rounds() {
    let conf = json!({"ignoreFields": ["zip", "a.id"], "filterExpr": "name != 'pin'", "depth": 1});
    let record = json!({"zip": "01", "pin": "02", "a": {"id": "03", "n": "04", "b": {"n": "05"}}});
    assert_eq!(
        after("numerify", conf, record),
        json!({"zip": "01", "pin": "02", "a": {"id": "03", "n": 4, "b": {"n": "05"}}})
    );
    let rounded = |format| after("numerify", json!({"format": format}), json!({"n": ["1.125", "-0.001"]}))["n"].take();
    assert_eq!([rounded("fix"), rounded("floor"), rounded("ceil")], [json!([1.13, 0]), json!([1, -1]), json!([2, 0])]);
}
