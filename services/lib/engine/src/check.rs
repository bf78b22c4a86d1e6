//! The checks of a configuration that need the engine: those of what is in a Lookup's table.

use trawl_expr::Env;
use trawl_model::config::Function;
use trawl_model::{Catalog, Kind, Object, Problem, placeholder};

use crate::pipeline::Lookup;

/// What [`trawl_model::check`] finds, and each `lookup` that its table cannot serve.
pub fn check(objects: &[Object]) -> Vec<Problem> {
    let tables = Env::default();
    trawl_model::check_with(objects, |catalog, object| {
        let pipeline = catalog.pipelines.get(&object.id).filter(|_| object.kind == Kind::Pipeline);
        // A placeholder may stand for a column.
        let pipeline = pipeline.filter(|_| placeholder::open(std::slice::from_ref(object)).is_empty());
        let steps = pipeline.iter().flat_map(|pipeline| &pipeline.conf.functions);
        steps.filter_map(|step| Some(("conf.functions", fault(&step.function, catalog, &tables)?))).collect()
    })
}

fn fault(function: &Function, catalog: &Catalog, tables: &Env) -> Option<String> {
    let Function::Lookup(conf) = function else { return None };
    if tables.table(&conf.file).is_none() {
        tables.set_table(&conf.file, crate::read::table(catalog.lookups.get(&conf.file)?.content.as_ref()?));
    }
    Lookup::new(conf, tables).err()
}
