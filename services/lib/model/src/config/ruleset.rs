//! Event breaker rules: how a stream is cut into events, and how each gets its time.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Field;
use crate::schema::marks::{self, inert, refused};

/// Rules to try in order.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "description", "lib", "tags"]))]
pub struct Ruleset {
    /// Names the ruleset.
    #[serde(default)]
    pub id: String,
    /// The least text that conditions see as `_raw`, unless the stream is shorter.
    #[schemars(range(max = 100_000), extend("default" = 256))]
    pub min_raw_length: usize,
    /// The enabled rules.
    pub rules: Vec<Rule>,
}

/// One way to break a stream.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = marks::can_be_disabled, transform = inert(&["index", "description"]))]
#[schemars(transform = refused(&["shouldUseDataRaw", "fieldsToRemove"]))]
pub struct Rule {
    /// Names the rule in logs and in `__breaker`.
    #[schemars(extend("default" = "unnamed"))]
    pub name: String,
    /// An expression over the start of a stream that says whether this rule breaks it.
    #[schemars(with = "marks::Expression", extend("default" = "true"))]
    pub condition: String,
    /// Where events end.
    #[serde(flatten)]
    pub breaker: Breaker,
    /// The length at which an event that is not a JSON or CSV record is cut.
    #[schemars(with = "marks::Size", extend("default" = "16MB", "minimum" = 1))]
    pub max_event_bytes: u64,
    /// How the time is written.
    pub timestamp: Timestamp,
    /// A regex literal; the search for a time starts after its match.
    #[schemars(with = "marks::Regex", extend("default" = "/^/"))]
    pub timestamp_anchor_regex: String,
    /// The zone of times that state none.
    #[schemars(with = "marks::Zone", extend("default" = "utc"))]
    pub timestamp_timezone: String,
    /// A time before this one is not believed.
    #[schemars(with = "Option<marks::Time>")]
    pub timestamp_earliest: Option<String>,
    /// A time after this one is not believed.
    #[schemars(with = "Option<marks::Time>")]
    pub timestamp_latest: Option<String>,
    /// Parses each event with `parser`.
    pub parser_enabled: bool,
    /// The settings of a `serde` function, which runs before `fields` are set.
    #[schemars(extend("x-needed" = true, "x-when" = {"parserEnabled": [true]}))]
    pub parser: Option<Box<super::functions::Serde>>,
    /// Fields added to each event.
    pub fields: Vec<Field>,
}

/// Where events end. The types `aws_cloudtrail` and `aws_vpcflow` arrive as `JsonArray` and `Header`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "regex", "x-presets" = presets(), "x-unsupported" = ["azure_flowlog"]))]
pub enum Breaker {
    /// At each match of a regex.
    Regex {
        /// A regex literal.
        #[schemars(with = "marks::Regex", extend("default" = r"/[\n\r]+(?!\s)/"))]
        event_breaker_regex: String,
    },
    /// At line ends; each line is a JSON object whose fields are extracted.
    Json,
    /// Between the elements of a JSON array.
    JsonArray(JsonArray),
    /// At line ends; header lines name the columns.
    Header(Header),
    /// Before each line that has a timestamp.
    Timestamp,
    /// Between CSV records; the first names the columns.
    Csv(Csv),
}

fn presets() -> Value {
    // Field names are lower case words, whereas every flow record has a number or an upper case word.
    let flow_fields = r"/^([a-z][a-z0-9-]*(?: [a-z][a-z0-9-]*)+)\s*$/";
    json!({
        "aws_cloudtrail": {
            "type": "json_array", "jsonArrayField": "Records", "jsonExtractAll": true, "jsonTimeField": "eventTime",
        },
        "aws_vpcflow": {
            "type": "header", "delimiterRegex": "/ /", "headerLineRegex": flow_fields, "fieldsLineRegex": flow_fields,
            "nullFieldVal": "-", "cleanFields": true,
            "timestampAnchorRegex": r"/\s(?=\d{10}\s\d{10}\b)/", "timestamp": {"type": "format", "format": "%s"},
        },
    })
}

/// The settings of a `json_array` rule.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JsonArray {
    /// The dotted path of the array; unset for a top-level one.
    pub json_array_field: Option<String>,
    /// Extracts each element's top-level fields.
    pub json_extract_all: bool,
    /// The dotted path of an element's time.
    pub json_time_field: Option<String>,
    /// Fields beside the array, `*` allowed, that are copied to each event.
    pub parent_fields_to_copy: Vec<String>,
}

/// The settings of a `header` rule.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// A regex literal that matches between values.
    #[schemars(with = "marks::Regex", extend("default" = r"/\t/"))]
    pub delimiter_regex: String,
    /// A regex literal that matches the lines that are no events.
    #[schemars(with = "marks::Regex", extend("default" = "/^#/"))]
    pub header_line_regex: String,
    /// A regex literal whose first group captures the columns' names.
    #[schemars(with = "marks::Regex", extend("default" = r"/^#[Ff]ields[:]?\s+(.*)/"))]
    pub fields_line_regex: String,
    /// The text that stands for no value.
    #[schemars(extend("default" = "-", "x-none" = ""))]
    pub null_field_val: Option<String>,
    /// Replaces all but letters and digits in the columns' names with `_`.
    #[schemars(extend("default" = true))]
    pub clean_fields: bool,
}

/// The settings of a `csv` rule. Each character is ASCII.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Csv {
    /// Separates values; unset, it is a comma or whatever the header line shows.
    #[schemars(with = "Option<marks::Character>")]
    pub delimiter: Option<char>,
    /// Encloses a value.
    #[schemars(with = "marks::Character", extend("default" = "\""))]
    pub quote_char: char,
    /// Precedes a quote inside a value.
    #[schemars(with = "marks::Character", extend("default" = "\""))]
    pub escape_char: char,
    /// The column that holds the time.
    pub time_field: Option<String>,
}

/// How an event's time is written.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
#[schemars(extend("x-default" = "auto"))]
pub enum Timestamp {
    /// In one of the usual ways.
    Auto {
        /// How many characters after the anchor are searched.
        #[schemars(extend("default" = 150))]
        length: usize,
    },
    /// In a stated format.
    Format {
        /// d3 format codes.
        format: String,
    },
    /// Not at all: events get the current time.
    Current,
}
