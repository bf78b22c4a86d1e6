use super::check;

const IDS: &str = r#"{"id": 30000000000000001, "next": 30000000000000002, "text": "30000000000000001",
    "huge": 123456789012345678901234567890, "state": {"last": 30000000000000001}, "ns": 1718209381500000001}"#;

#[test]
fn a_wide_cursor_keeps_its_digits() {
    check(
        IDS,
        &[
            ("id", "30000000000000001"),
            ("-huge", "-123456789012345678901234567890"),
            ("`${id}/${1000000}`", r#""30000000000000001/1000000""#),
            ("'#' + id + text", r##""#3000000000000000130000000000000001""##),
            ("({...state, next})", r#"{"last":30000000000000001,"next":30000000000000002}"#),
            ("JSON.stringify({id})", r#""{\"id\":30000000000000001}""#),
            ("JSON.parse(`[${text}, 1.5e300, 2]`)", "[30000000000000001,1.5e+300,2]"),
            ("[Number(text), +text, parseInt(text), Number(id), 30000000000000001].every(n => n === id)", "true"),
            (
                "[id.toString(), id.toFixed(), id.toFixed(1)].join()",
                r#""30000000000000001,30000000000000001,30000000000000001.0""#,
            ),
        ],
    );
}

#[test]
fn wide_integers_compare_exactly() {
    check(
        IDS,
        &[
            (
                "[id < next, id == next, id === state.last, id !== next, id == text, id === text]",
                "[true,false,true,true,true,false]",
            ),
            ("(state.missing || 0) > id", "false"),
            ("id - 1 === 3e16", "true"),
            (
                "[Math.max(id, next, 5), Math.min(next, id), Math.max(id, missing)]",
                "[30000000000000002,30000000000000001,null]",
            ),
            ("[next, 1, id].sort((a, b) => a - b)", "[1,30000000000000001,30000000000000002]"),
        ],
    );
}

#[test]
fn wide_integers_mix_with_other_numbers() {
    check(
        IDS,
        &[
            (
                "[id + 1, 1 + id, id * 2, next - id, id % 10, id & 1]",
                "[30000000000000002,30000000000000002,60000000000000002,1,1,1]",
            ),
            ("[id + missing, id / 0, id % 0, id + null]", "[null,null,null,30000000000000001]"),
            ("ns / 1e9", "1718209381.5"),
            ("new Date(Math.floor(ns / 1e6)).toISOString()", r#""2024-06-12T16:23:01.500Z""#),
            ("(state.last += 1, id++, [state.last, id])", "[30000000000000002,30000000000000002]"),
            (
                "[typeof id, isNaN(id), Number.isInteger(id), Math.round(id)]",
                r#"["number",false,true,30000000000000001]"#,
            ),
            ("BigInt(ns) / 1000000000n", "1718209381"),
        ],
    );
}
