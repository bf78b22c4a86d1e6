//! The script collector: one shell script prints the items, and another prints the content of each.
//!
//! A script has no position to resume from, so it never reports a cursor, and its task checkpoints once, at its end.

mod items;

use async_trait::async_trait;
use serde_json::Value;
use trawl_expr::{Expr, Map};
use trawl_model::config::Script;

use self::items::{FIELD, Items};
use crate::http::{Field, Scope, plain_text};
use crate::process::{self, Program, live};
use crate::{Failure, Fault, Feed, Found, Item, Log, Part, Source, SourceContext};

pub(super) struct ScriptSource {
    conf: Script,
    env_vars: Vec<Field>,
    filter: Option<Expr>,
    context: SourceContext,
}

impl ScriptSource {
    pub fn new(conf: &Script, context: &SourceContext) -> Result<Self, Failure> {
        process::check_allowed(context, "a script collector")?;
        let env_vars = Field::from_pairs(&conf.env_vars);
        if env_vars.iter().any(|field| field.name.contains('=')) {
            return Err(Failure::permanent("a name in envVars holds `=`: put what follows it in `value`"));
        }
        let filter = context.filter.as_deref().map(Expr::compile).transpose().map_err(Failure::permanent)?;
        Ok(Self { conf: conf.clone(), env_vars, filter, context: context.clone() })
    }

    async fn program<'a>(&'a self, name: &'a str, script: &'a str, log: &'a dyn Log) -> Result<Program<'a>, Failure> {
        let context = &self.context;
        if self.env_vars.iter().any(Field::reads_secrets) {
            context.host.refresh_secrets().await?;
        }
        let range = context.range_variables();
        let mut variables = range.clone();
        variables.insert("state".into(), context.state.clone());
        let scope = Scope { env: &context.env, variables: &variables, log: Some(log) };
        let own = self.env_vars.iter().filter_map(|var| Some((var.name.clone(), plain_text(scope.exact_value(var)?))));
        let env = own.chain(range.iter().map(|(end, seconds)| (end.to_uppercase(), seconds.to_string()))).collect();
        // Nothing tells a script's outage from its bad item, and waiting loses nothing.
        let (path, fault) = (self.conf.shell.trim(), Fault::Transient);
        Ok(Program { name, path, args: vec!["-c", script], env, fault, context, log })
    }
}

#[async_trait]
impl Source for ScriptSource {
    async fn discover(&self, found: &mut dyn Found, log: &dyn Log) -> Result<(), Failure> {
        let Some(script) = &self.conf.discover_script else { return found.push(Item::default()).await };
        let mut items = Items::new(found, self.filter.as_ref(), &self.context.env);
        self.program("the discover script", &with_line_feeds(script), log).await?.run(None, &mut items).await?;
        items.end_line().await
    }

    async fn collect(&self, item: &Item, _: Option<Value>, feed: &mut dyn Feed, log: &dyn Log) -> Result<(), Failure> {
        let (script, line) =
            (with_line_feeds(&self.conf.collect_script), item.fields.get(FIELD).and_then(Value::as_str));
        let mut program = self.program("the collect script", &script, log).await?;
        program.env.push(("CRIBL_COLLECT_ARG".into(), line.unwrap_or_default().into()));
        let source = self.context.redactor.clean(line.unwrap_or(&self.context.collector.id));
        let part = |body| Part { body, source, fields: Map::new(), reference_ms: None, may_grow: false };
        live::stream(program, None, |body| feed.read(part(body))).await.map(drop)
    }
}

/// A shell takes the carriage return of a script written on Windows for part of each line's last word.
fn with_line_feeds(script: &str) -> String {
    script.replace("\r\n", "\n")
}
