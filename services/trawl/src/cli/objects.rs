//! `trawl get`, `trawl export` and `trawl delete`.

use serde_json::{Value, json};
use trawl_model::Kind;
use trawl_proto::v1::{ConfigObject, DeleteObjectRequest, GetObjectRequest, ListObjectsRequest};
use trawl_runtime::request::{FULL_PAGE, pages};

use super::{Global, config, dataset, print};
use crate::connection::Connection;

/// Some of a group's stored objects.
#[derive(clap::Args)]
struct Selection {
    /// collector, ruleset, pipeline, routes, lookup, hmacfunction, connection, destination, storagelocation, dataset, secret, variable or group; or all, with no id
    kind: String,
    /// One object's id
    id: Option<String>,
    /// Read this version in place of the draft
    #[arg(long, value_name = "VERSION")]
    at: Option<u64>,
}

impl Selection {
    async fn fetch(&self, connection: &Connection) -> anyhow::Result<Vec<ConfigObject>> {
        let (group, kind, version) = (connection.group.clone(), self.kind.clone(), self.at.unwrap_or_default());
        if let Some(id) = self.id.clone() {
            let found = connection.config().get_object(GetObjectRequest { group, kind, id, version }).await?;
            return Ok(Vec::from_iter(found.into_inner().object));
        }
        let kind = if kind.eq_ignore_ascii_case("all") { String::new() } else { kind };
        let request = ListObjectsRequest { group, kind, version, page_size: FULL_PAGE, ..Default::default() };
        let all = pages(usize::MAX, async |page_token| {
            let page = connection
                .config()
                .list_objects(ListObjectsRequest { page_token, ..request.clone() })
                .await?
                .into_inner();
            Ok((page.objects, page.next_page_token))
        });
        Ok(all.await?)
    }
}

fn body(object: &ConfigObject) -> serde_json::Result<Value> {
    serde_json::from_str(&object.json)
}

/// List stored objects, or show one, without credentials
#[derive(clap::Args)]
pub struct Get {
    #[command(flatten)]
    selection: Selection,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Get {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let connection = Connection::open(global).await?;
        if self.selection.kind.parse() == Ok(Kind::Dataset) {
            let Selection { kind, id, at } = self.selection;
            let stored = Selection { kind, id: None, at }.fetch(&connection).await?;
            let stored =
                stored.iter().map(|object| Ok((object.id.clone(), body(object)?))).collect::<anyhow::Result<_>>()?;
            return dataset::list(&connection, stored, id.as_deref(), self.json).await;
        }
        let objects = self.selection.fetch(&connection).await?;
        if let (Some(_), [object]) = (&self.selection.id, &objects[..]) {
            return Ok(print::lines([if self.json { object.json.clone() } else { format!("{:#}", body(object)?) }])?);
        }
        let mut rows = Vec::new();
        for object in &objects {
            let body = body(object)?;
            rows.push(json!({
                "kind": object.kind,
                "id": object.id,
                "type": body.pointer("/collector/type").or(body.get("type")),
                "stage": print::variant(object.stage().as_str_name()),
                "description": body["description"],
                "etag": object.etag,
            }));
        }
        let columns =
            [("KIND", "/kind"), ("ID", "/id"), ("TYPE", "/type"), ("STAGE", "/stage"), ("DESCRIPTION", "/description")];
        Ok(print::listing(self.json, &rows, &columns)?)
    }
}

/// Print stored objects as JSON that `trawl apply` takes, without credentials
#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    selection: Selection,
}

impl Export {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let mut bodies = self
            .selection
            .fetch(&Connection::open(global).await?)
            .await?
            .iter()
            .map(body)
            .collect::<Result<Vec<_>, _>>()?;
        let export = bodies.pop_if(|_| self.selection.id.is_some()).unwrap_or(Value::Array(bodies));
        Ok(print::lines([format!("{export:#}")])?)
    }
}

/// Remove a stored object, and deploy that. A collector's state stays
#[derive(clap::Args)]
pub struct Delete {
    /// Such as collector, ruleset, destination or secret
    kind: String,
    /// The object's id
    id: String,
    /// Only remove it from the draft
    #[arg(long)]
    draft: bool,
}

impl Delete {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (Self { kind, id, draft }, connection) = (self, Connection::open(global).await?);
        let request =
            DeleteObjectRequest { group: connection.group.clone(), kind, id, deploy: !draft, ..Default::default() };
        let outcome = connection.config().delete_object(request).await?.into_inner().outcome;
        config::report(outcome, if draft { "saved" } else { "applied" });
        Ok(())
    }
}
