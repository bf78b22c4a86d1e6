//! `trawl status`: the Leader, and each group's orchestrator and executors.

use serde_json::{Value, json};
use trawl_proto::v1::{GetStatusRequest, GetStatusResponse, GroupStatus, Member};
use trawl_runtime::cluster::role_name;

use super::{Global, print};
use crate::connection::Connection;

/// Show the Leader, and each group's orchestrator and executors
#[derive(clap::Args)]
pub struct ShowStatus {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl ShowStatus {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let connection = Connection::to_server(global).await?;
        let status = connection.cluster().get_status(GetStatusRequest {}).await?.into_inner();
        if self.json {
            return Ok(print::lines([to_json(&status)])?);
        }
        print::lines([match status.leader_absence.as_str() {
            "" => format!("Leader: present (coordinator {}, scheduler {})", status.coordinator, status.scheduler),
            reason => format!("Leader: absent, since {reason}"),
        }])?;
        print::lines([match status.database_fault.as_str() {
            "" => "Database: answering".into(),
            fault => format!("Database: not answering, so all work waits ({fault})"),
        }])?;
        for group in &status.groups {
            print::lines(["".into(), headline(group)])?;
            if group.leader_absence != status.leader_absence {
                print::lines([format!("The Leader is absent for it, since {}", group.leader_absence)])?;
            }
            let columns = [
                ("EXECUTOR", "/id"),
                ("VERSION", "/version"),
                ("CORES", "/cores"),
                ("TASKS", "/tasks"),
                ("ELIGIBLE", "/eligible"),
                ("WHY NOT", "/passedOver"),
            ];
            print::listing(false, &executors(group), &columns)?;
        }
        print::lines([""])?;
        let columns = [
            ("PROCESS", "/id"),
            ("ROLES", "/roles"),
            ("VERSION", "/version"),
            ("URL", "/url"),
            ("CANNOT REACH", "/unreachable"),
        ];
        let rows: Vec<_> = status.members.iter().map(|one| member(one, |names| names.join(", ").into())).collect();
        Ok(print::listing(false, &rows, &columns)?)
    }
}

fn headline(group: &GroupStatus) -> String {
    let Some(holder) = &group.orchestrator else { return format!("Group {}: no orchestrator", group.name) };
    let title = if holder.captain { "Captain" } else { "Leader" };
    let epoch = if group.epoch == 0 { "not answering".into() } else { format!("epoch {}", group.epoch) };
    format!("Group {}: {title} {}, {epoch}", group.name, holder.member)
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn executors(group: &GroupStatus) -> Vec<Value> {
    let executors = group.executors.iter().map(|executor| {
        json!({
            "id": executor.id, "version": executor.version,
            "cores": executor.load.map(|load| load.cores), "tasks": executor.load.map(|load| load.tasks),
            "eligible": executor.passed_over.is_empty(), "passedOver": given(&executor.passed_over),
        })
    });
    executors.collect()
}

fn member(member: &Member, list: fn(Vec<String>) -> Value) -> Value {
    let (roles, unreachable) = (list(member.roles().map(role_name).collect()), list(member.unreachable.clone()));
    json!({"id": member.id, "roles": roles, "version": member.version, "url": member.url, "unreachable": unreachable})
}

fn to_json(status: &GetStatusResponse) -> Value {
    let groups = status.groups.iter().map(|group| {
        json!({
            "name": group.name, "orchestrator": group.orchestrator.as_ref().map(|holder| &holder.member),
            "captain": group.orchestrator.as_ref().is_some_and(|holder| holder.captain),
            "epoch": (group.epoch > 0).then_some(group.epoch), "leaderAbsence": given(&group.leader_absence),
            "executors": executors(group),
        })
    });
    json!({
        "coordinator": given(&status.coordinator), "scheduler": given(&status.scheduler),
        "leaderAbsence": given(&status.leader_absence), "databaseFault": given(&status.database_fault),
        "groups": Value::from_iter(groups),
        "members": Value::from_iter(status.members.iter().map(|one| member(one, Value::from))),
    })
}
