//! Saves objects to the draft, or deploys them too, as the button that was pressed says.

use std::collections::HashMap;

use maud::{Html, html};
use tonic::Status;
use trawl_proto::v1::{ApplyObjectsRequest, ConfigFile, ConfigOutcome, Role, SaveObjectsRequest};

use crate::view::{Notice, words};
use crate::visit::Visit;

pub fn file(stem: &str, text: &str) -> ConfigFile {
    ConfigFile { name: format!("{stem}.json"), text: text.into() }
}

pub fn buttons(visit: &Visit) -> Html {
    html! {
        div.actions {
            @if visit.may(Role::Admin) {
                button { "Save to the draft" }
                button.primary name="deploy" value="1" title="Deploys whatever else is in the draft, too" {
                    "Save and deploy"
                }
            } @else { span.hint { "Changing the configuration takes the role admin." } }
        }
    }
}

/// Takes the form's `etag`, `import_state` and `deploy`, and tells the user what came of it.
pub async fn save(visit: &Visit, files: Vec<ConfigFile>, placeholders: HashMap<String, String>) -> Result<(), Status> {
    let (group, etag, import_state) =
        (visit.group.clone(), visit.fields.text("etag").into(), visit.fields.has("import_state"));
    if visit.fields.has("deploy") {
        let request = ApplyObjectsRequest { group, files, placeholders, etag, import_state, ..Default::default() };
        report(visit, visit.api.config().apply_objects(request).await?.into_inner().outcome, "deployed");
    } else {
        let request = SaveObjectsRequest { group, files, placeholders, etag, import_state, ..Default::default() };
        report(visit, visit.api.config().save_objects(request).await?.into_inner().outcome, "saved to the draft");
    }
    Ok(())
}

/// `done` completes "3 changes …".
pub fn report(visit: &Visit, outcome: Option<ConfigOutcome>, done: &str) {
    let outcome = outcome.unwrap_or_default();
    visit.tell(Notice::good(format!("{} {done}.", words::count(outcome.change_count, "change"))));
    if !outcome.warnings.is_empty() {
        visit.tell(Notice::warn(outcome.warnings.join("\n")));
    }
}
