//! What the pages name is there: files, headings, tests, functions and dependencies.

use super::{Page, files_in, read, repository};
use std::collections::BTreeSet;

fn spans(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    for page in Page::all() {
        let own = repository().join(&page.path);
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { own.clone() } else { own.with_file_name(file) };
            let is_there =
                target.exists() && (anchor.is_empty() || Page::read(target).anchors.iter().any(|has| has == anchor));
            assert!(is_there, "{} links to {link}", page.path);
        }
    }
}

#[test]
fn the_readme_leads_to_every_page_of_the_manual() {
    let links = Page::read("README.md").links;
    for Page { path, .. } in Page::of_the_manual() {
        assert!(path == "README.md" || links.contains(&path), "{path}");
    }
}

/// A test is what a column of tests holds. Any other name of four words or more is a function's, or stands in a string.
#[test]
fn every_test_that_a_page_names_exists() {
    let code: String = files_in(repository(), "rs").iter().map(read).collect();
    let functions: BTreeSet<_> = code.split("fn ").filter_map(|rest| rest.split('(').next()).collect();
    let mut count = 0;
    for page in Page::all() {
        for name in
            page.rows.iter().filter(|(column, _)| column == "Tests").flat_map(|(_, row)| spans(row.last().unwrap()))
        {
            assert!(functions.contains(name) || repository().join(name).exists(), "{} names {name}", page.path);
            count += 1;
        }
        let is_long =
            |span: &&String| span.matches('_').count() > 2 && span.chars().all(|c| c == '_' || c.is_ascii_lowercase());
        for name in page.spans.iter().filter(is_long) {
            assert!(functions.contains(&**name) || code.contains(&format!("\"{name}\"")), "{} names {name}", page.path);
        }
    }
    assert!(count > 200, "{count}");
}

#[test]
fn the_architecture_names_real_functions_and_every_dependency() {
    let mut parts = Vec::new();
    for (column, row) in Page::read("ARCHITECTURE.md").rows {
        if column == "What happens" {
            let code = read(row[2].trim_matches('`'));
            assert!(
                spans(&row[1]).all(|name| ["(", "<"].iter().any(|next| code.contains(&format!("fn {name}{next}")))),
                "{row:?}"
            );
        } else {
            let part = row[0].trim_matches('`').to_owned();
            let manifest: toml::Table = read(format!("{part}/Cargo.toml")).parse().unwrap();
            let common = ["pawl-abi", "pawl-law", "pawl-stage"].into_iter().filter(|_| column.starts_with("Other"));
            let listed: BTreeSet<_> = spans(row.last().unwrap()).chain(common).collect();
            let real = manifest["dependencies"].as_table().unwrap().keys().map(String::as_str);
            assert_eq!(listed, real.collect(), "{part}");
            parts.push(part);
        }
    }
    for program in files_in(&repository().join("cli/src/bin"), "rs") {
        assert!(parts.iter().any(|part| program.ends_with(format!("pawl-{part}.rs"))), "{program:?}");
    }
}
