//! Settings that are each valid, but that do not do together what their author meant.

use jiff::tz::TimeZone;
use serde_json::Value;
use trawl_expr::Expr;

use super::syntax::SOME_TIME_MS;
use super::{Purpose, Report, pipelines};
use crate::config::secret::PARTS;
use crate::config::{Collector, Discovery, Extractor, Pagination, Paging, Rest, SourceConf};
use crate::path::{self, Part};
use crate::schema::{Reading, Site, Syntax};
use crate::time::{self, TimeRange};
use crate::{Catalog, Kind};

/// Looks at the reported object, which `catalog` holds.
pub fn find(catalog: &Catalog, reading: &Reading, report: &mut Report<'_>) {
    let object = report.object;
    match object.kind {
        Kind::Collector => collector(&catalog.collectors[&object.id], reading, report),
        Kind::Pipeline => {
            disabled_groups(&object.body["conf"], "conf.", "functions", report);
            pipelines::functions(&catalog.pipelines[&object.id], report);
            pipelines::cycle(catalog, &object.id, report);
        }
        Kind::Routes => {
            disabled_groups(&object.body, "", "routes", report);
            catalog.routes.iter().for_each(|table| pipelines::routes(table, report));
        }
        Kind::Lookup => pipelines::lookup_table(&catalog.lookups[&object.id], report),
        Kind::Destination if catalog.aliases.contains_key(&object.id) => pipelines::alias(catalog, &object.id, report),
        Kind::Destination => {
            catalog.destinations.get(&object.id).into_iter().for_each(|it| super::network::find(it, report))
        }
        Kind::Connection
            if ["connectionString", "textSecret"].iter().all(|field| reading.tidy.get(field).is_none()) =>
        {
            report.unfinished("connectionString", "is required, unless `textSecret` names a Secret that holds it");
        }
        Kind::Secret => secret(&reading.tidy, report),
        _ => {}
    }
    super::lake::find(catalog, report);
    for (path, conf) in [("", &reading.tidy), ("collector.conf.", &reading.tidy["collector"]["conf"])] {
        if conf["rejectUnauthorized"] == false {
            let message = "false has no effect: certificates are verified unless the executor has --allow-insecure-tls";
            report.warning(&format!("{path}rejectUnauthorized"), message);
        }
    }
}

fn collector(collector: &Collector, reading: &Reading, report: &mut Report<'_>) {
    let run = &collector.schedule.run;
    if run.state_tracking.enabled && !report.object.states_id() {
        report.error("id", "is required of a collector that tracks state, since state is kept by id");
    }
    let ends = [&run.earliest, &run.latest].map(Option::as_deref);
    // Where one end is fixed and the other relative, their order depends on the day.
    let is_relative = |end: &str| !end.starts_with(|c: char| c.is_ascii_digit());
    if let [Some(earliest), Some(latest)] = ends
        && is_relative(earliest) == is_relative(latest)
        && [earliest, latest].iter().all(|end| time::resolve(end, SOME_TIME_MS, &TimeZone::UTC).is_ok())
        && let Err(why) = TimeRange::resolve(Some(earliest), Some(latest), SOME_TIME_MS, &TimeZone::UTC)
    {
        report.warning("schedule.run.earliest", why);
    }
    if run.min_task_size > run.max_task_size {
        report.warning("schedule.run.minTaskSize", "is more than `maxTaskSize`, which wins");
    }
    let schedule = &report.object.body["schedule"];
    if schedule.get("cronSchedule").is_some() && schedule.get("enabled").is_none() {
        report.warning("schedule.enabled", "is left out, so the schedule never runs; set it to true or false");
    }
    match &collector.collector.source {
        SourceConf::Filesystem(conf) => extractors(&conf.path, &conf.extractors, report),
        SourceConf::S3(conf) => extractors(&conf.keys.path, &conf.keys.extractors, report),
        SourceConf::AzureBlob(conf) => extractors(&conf.keys.path, &conf.keys.extractors, report),
        SourceConf::GoogleCloudStorage(conf) => extractors(&conf.keys.path, &conf.keys.extractors, report),
        SourceConf::Database(_) if run.state_tracking.enabled && collector.tracking_column().is_none() => {
            report.error("schedule.run.stateTracking.trackingColumn", "is required to track a database's rows");
        }
        SourceConf::Rest(conf) if report.purpose == Purpose::Save => rest(collector, conf, &reading.sites, report),
        _ => {}
    }
}

fn extractors(path: &str, extractors: &[Extractor], report: &mut Report<'_>) {
    let Ok(parts) = path::parts(path) else { return };
    for Extractor { key, .. } in extractors.iter().filter(|extractor| !parts.contains(&Part::Field(&extractor.key))) {
        report.warning(
            "collector.conf.extractors",
            format!("the path has no `${{{key}}}`, so this extractor never runs"),
        );
    }
}

fn rest(collector: &Collector, conf: &Rest, sites: &[Site], report: &mut Report<'_>) {
    let requests = |prefix: &str| -> Vec<Expr> {
        let sites = sites.iter().filter(|site| site.in_use && site.syntax == Syntax::Request);
        sites.filter(|site| site.path.starts_with(prefix)).filter_map(Site::expression).collect()
    };
    unused_cursor(&conf.pagination, "collector.conf.pagination", &requests("collector.conf.collect"), report);
    if let Discovery::Http(discovery) = &conf.discovery {
        let requests = requests("collector.conf.discovery.discover");
        unused_cursor(&discovery.pagination, "collector.conf.discovery.pagination", &requests, report);
    }
    let reads_state =
        sites.iter().any(|site| site.in_use && site.path.starts_with("collector.") && site.text.contains("state"));
    if collector.schedule.run.state_tracking.enabled && !reads_state {
        report.warning("schedule.run.stateTracking", "no request reads `state`, so each run asks for the same events");
    }
}

fn unused_cursor(pagination: &Pagination, path: &str, requests: &[Expr], report: &mut Report<'_>) {
    let (Paging::ResponseBody { attribute } | Paging::ResponseHeader { attribute }) = &pagination.paging else {
        return;
    };
    let path = format!("{path}.attribute");
    let is_used = |name: &String| requests.iter().any(|expr| expr.reads_whole_event() || expr.mentions(name));
    let may_be_link = |name: &String| {
        let name = name.to_lowercase();
        ["url", "uri", "link", "href", "location"].iter().any(|word| name.contains(word)) || name.ends_with(".next")
    };
    if attribute.is_empty() {
        report.warning(&path, "is empty, so only the first page is read");
    } else if !attribute.iter().any(|name| is_used(name) || may_be_link(name)) {
        let names = attribute.join("`, `");
        report.warning(
            &path,
            format!("no request uses `{names}`: unless its value is a URL, only the first page is read"),
        );
    }
}

/// Cribl's UI disables a group by disabling each member, and only the members' own flags count here.
fn disabled_groups(holder: &Value, prefix: &str, list: &str, report: &mut Report<'_>) {
    for (index, member) in holder[list].as_array().into_iter().flatten().enumerate() {
        let group = member["groupId"].as_str().map(|id| &holder["groups"][id]);
        if group.is_some_and(|group| group["disabled"] == true) && member["disabled"] != true {
            let message = "is in a disabled group, but would run: set its own `disabled`, or enable the group";
            report.error(&format!("{prefix}{list}[{index}]"), message);
        }
    }
}

fn secret(tidy: &Value, report: &mut Report<'_>) {
    let has = |field: &str| tidy.get(field).is_some();
    let mut given = Vec::new();
    for part in PARTS {
        let sources: Vec<String> =
            ["", "File", "Env"].iter().map(|end| format!("{part}{end}")).filter(|f| has(f)).collect();
        match &sources[..] {
            [] => continue,
            [source] if source != part && report.purpose == Purpose::Run => {
                report.error(source, "has not been read: only the command line reads files and variables for a Secret");
            }
            [_] => {}
            [first, second, ..] => report.error(second, format!("cannot be given together with `{first}`")),
        }
        given.push(part);
    }
    if !matches!(given[..], ["value"] | ["username"] | ["username", "password"] | ["apiKey", "secretKey"]) {
        report.error("", "must have `value`, or `username` and `password`, or `apiKey` and `secretKey`");
    }
}
