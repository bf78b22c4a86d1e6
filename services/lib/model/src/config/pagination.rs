//! How a request's further pages are asked for.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert};

/// A paging scheme and when it ends.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["limitSpacer", "offsetSpacer"]))]
pub struct Pagination {
    /// The scheme.
    #[serde(flatten)]
    pub paging: Paging,
    /// The most pages for one item; unlimited when unset.
    #[schemars(extend("x-none" = 0))]
    pub max_pages: Option<u64>,
    /// An expression over the attributes that is true on the last page.
    #[schemars(with = "Option<marks::Expression>")]
    #[schemars(extend("x-when" = {"type": Paging::PAGED}))]
    pub last_page_expr: Option<String>,
}

/// The paging schemes.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "none"))]
pub enum Paging {
    /// One page.
    None,
    /// The body holds a cursor or the next URL.
    ResponseBody {
        /// The attributes to read from each body.
        attribute: Vec<String>,
    },
    /// A header holds a cursor or the next URL.
    ResponseHeader {
        /// The headers to read from each response.
        attribute: Vec<String>,
    },
    /// The `Link` header holds the next URL.
    ResponseHeaderLink {
        /// The relation of the next page, perhaps in quotes.
        #[schemars(extend("default" = "next"))]
        next_relation_attribute: String,
        /// The relation of the current page.
        cur_relation_attribute: Option<String>,
    },
    /// Requests count records.
    RequestOffset(OffsetPaging),
    /// Requests count pages.
    RequestPage(PagePaging),
}

impl Paging {
    const PAGED: [&str; 5] =
        ["response_body", "response_header", "response_header_link", "request_offset", "request_page"];
}

/// Paging by offset and limit.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OffsetPaging {
    /// The parameter that holds the offset.
    #[schemars(extend("default" = "offset"))]
    pub offset_field: String,
    /// The first offset to ask for.
    pub offset: Option<u64>,
    /// The parameter that holds the limit.
    #[schemars(extend("default" = "limit"))]
    pub limit_field: String,
    /// The records to ask for at a time.
    #[schemars(range(min = 1), extend("default" = 50))]
    pub limit: u64,
    /// The attribute that holds the number of records in all.
    pub total_record_field: Option<String>,
    /// Whether the first record is 0 rather than 1.
    pub zero_indexed: bool,
}

/// Paging by page number and size.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PagePaging {
    /// The parameter that holds the page number.
    #[schemars(extend("default" = "page"))]
    pub page_field: String,
    /// The first page to ask for.
    pub page: Option<u64>,
    /// The parameter that holds the page size.
    #[schemars(extend("default" = "size"))]
    pub size_field: String,
    /// The records to ask for at a time.
    #[schemars(range(min = 1), extend("default" = 50))]
    pub size: u64,
    /// The attribute that holds the number of pages in all.
    pub total_page_field: Option<String>,
    /// The attribute that holds the number of records in all.
    pub total_record_field: Option<String>,
    /// Whether the first page is 0 rather than 1.
    pub zero_indexed: bool,
}
