//! A Pawl plugin that summarises CSV files, so that a model need not read them or do the sums.

mod table;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use pawl::plugin::host;
use table::Table;

wit_bindgen::generate!({ world: "plugin", path: "../../plugins/wit" });

/// How many groups a result shows. A report has them all.
const GROUPS_SHOWN: usize = 100;

struct Plugin;
export!(Plugin);

impl Guest for Plugin {
    fn tools() -> Vec<String> {
        vec!["describe".into(), "total".into()]
    }

    fn call(tool: String, arguments: String) -> Result<String, String> {
        let result = match tool.as_str() {
            "describe" => describe(parse(&arguments)?)?,
            "total" => total(parse(&arguments)?)?,
            _ => return Err(format!("there is no tool named {tool}")),
        };
        Ok(result.to_string())
    }
}

fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
    serde_json::from_str(arguments).map_err(|error| error.to_string())
}

#[derive(Deserialize)]
struct Describe {
    path: String,
}

fn describe(Describe { path }: Describe) -> Result<Value, String> {
    let content = host::read_file(&path)?;
    Ok(json!(Table::new(&content)?.describe()?))
}

#[derive(Deserialize)]
struct Total {
    path: String,
    by: Vec<String>,
    #[serde(default)]
    sum: Vec<String>,
    report: Option<String>,
}

fn total(Total { path, by, sum, report }: Total) -> Result<Value, String> {
    let content = host::read_file(&path)?;
    let totals = Table::new(&content)?.total(&by, &sum)?;
    if let Some(report) = report {
        host::write_file(&report, &totals.to_csv()?)?;
    }
    let shown: Vec<_> = totals.groups.iter().take(GROUPS_SHOWN).collect();
    Ok(json!({ "columns": totals.columns, "groups": totals.groups.len(), "largest": shown }))
}
